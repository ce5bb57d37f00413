"""What the annotations of launchers are made of. An array passes unless its type says otherwise."""

# ruff: noqa: F401
# mypy: implicit-reexport

from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, TypeVar

from ...hints import Fields, PlainInt, Sequence
from ...interop.arrays import DeviceArray
from ..streams.addresses import StreamLike

E = TypeVar("E", covariant=True)

if TYPE_CHECKING:
    import numpy as np  # type: ignore[import-not-found, unused-ignore]
else:

    class _NumPy:
        """It need not be installed, and is not imported for an annotation."""

        def __getattr__(self, name):
            return Any

    np = _NumPy()


class _Type(Protocol[E]):
    @property
    def type(self) -> type[E]: ...


class _Of(Protocol[E]):
    """An array with NumPy's kind of `dtype`, as CuPy's and JAX's have."""

    @property
    def dtype(self) -> _Type[E]: ...

    def __dlpack_device__(self) -> Any: ...


class _Named(Protocol[E]):
    """A `DeviceView`."""

    @property
    def _element_(self) -> E: ...


class _Tensor(Protocol):
    """PyTorch's, whose element type only the call can know."""

    def data_ptr(self) -> int: ...


class _Memory(Protocol):
    """An allocation of this package's or of cubind's, which has no element type."""

    def __int__(self) -> int: ...

    def close(self) -> None: ...


class _Dim3(Protocol):
    @property
    def z(self) -> Any: ...


_Untyped: TypeAlias = _Tensor | _Memory | int | None

Dims: TypeAlias = int | Sequence[int] | _Dim3
AnyArray: TypeAlias = DeviceArray | _Untyped
BoolArray: TypeAlias = _Of[np.bool_] | _Named[Literal["bool"]] | _Untyped
Int8Array: TypeAlias = _Of[np.int8] | _Named[Literal["int8"]] | _Untyped
Int16Array: TypeAlias = _Of[np.int16] | _Named[Literal["int16"]] | _Untyped
Int32Array: TypeAlias = _Of[np.int32] | _Named[Literal["int32"]] | _Untyped
Int64Array: TypeAlias = _Of[np.int64] | _Named[Literal["int64"]] | _Untyped
Uint8Array: TypeAlias = _Of[np.uint8] | _Named[Literal["uint8"]] | _Untyped
Uint16Array: TypeAlias = _Of[np.uint16] | _Named[Literal["uint16"]] | _Untyped
Uint32Array: TypeAlias = _Of[np.uint32] | _Named[Literal["uint32"]] | _Untyped
Uint64Array: TypeAlias = _Of[np.uint64] | _Named[Literal["uint64"]] | _Untyped
Float16Array: TypeAlias = _Of[np.float16] | _Named[Literal["float16"]] | _Untyped
Float32Array: TypeAlias = _Of[np.float32] | _Named[Literal["float32"]] | _Untyped
Float64Array: TypeAlias = _Of[np.float64] | _Named[Literal["float64"]] | _Untyped
Complex64Array: TypeAlias = _Of[np.complex64] | _Named[Literal["complex64"]] | _Untyped
Complex128Array: TypeAlias = _Of[np.complex128] | _Named[Literal["complex128"]] | _Untyped
Bfloat16Array: TypeAlias = _Of[np.void] | _Named[Literal["bfloat16"]] | _Untyped

"""The base of handle and descriptor classes, and their conversion to arguments."""

from __future__ import annotations

from ctypes import addressof, c_void_p
from operator import index

from .blocks import block_of, kept_by
from .buffers import Buffer
from .context import within_current_context
from .errors import wrong_type
from .layouts import UNKNOWN
from .resources import Resource, as_pointer, find_owner

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, ClassVar, NoReturn, Self, TypeVar

    T = TypeVar("T")  # whatever the generated property says

_UNMADE = Resource("", 0, None)
_UNMADE.forget()


class Object:
    """A C handle that is destroyed exactly once: by `close()`, `with` or the collector."""

    # CPython reads a slot quickly, but not an attribute that hides a default in the class.
    __slots__ = ("_resource", "__dict__", "__weakref__")

    _tag: ClassVar[str] = ""  # classes with one tag wrap one C type
    _in_context: ClassVar[bool] = False
    _resource: Resource

    if not TYPE_CHECKING:

        def __new__(cls, /, *arguments, **named):
            self = object.__new__(cls)
            self._resource = _UNMADE
            return self

    def __init__(self) -> None:
        raise TypeError(f"{type(self).__name__} objects come from the library's functions")

    @classmethod
    def _owning(
        cls, address: int | None, release: Callable[[int], None], parent: Object | None = None
    ) -> Self:
        self = object.__new__(cls)
        context = None
        if cls._in_context:
            release, context = within_current_context(release)
        self._resource = Resource(cls._tag, address or 0, release if address else None)
        self._resource.place_within(parent._resource if parent else context)
        return self

    @classmethod
    def _owning_once(cls, address: int | None, release: Callable[[int], None]) -> Self:
        """For a call that may hand back an object that is ours already."""
        known = find_owner(cls._tag, address or 0)
        return cls._borrowed(address) if known else cls._owning(address, release)

    @classmethod
    def _borrowed(cls, address: int | None, parent: Object | None = None) -> Self:
        self = object.__new__(cls)
        self._resource = Resource(cls._tag, address or 0, None)
        owner = find_owner(cls._tag, address or 0)
        self._resource.place_within(owner or (parent._resource if parent else None))
        return self

    @classmethod
    def borrow(cls, address: int) -> Self:
        """Wrap a handle that something else owns. Closing the wrapper destroys nothing."""
        if not 0 <= index(address) < 1 << 64:
            raise OverflowError(f"{address} is not an address")
        return cls._borrowed(index(address))

    def _adopt(
        self, created: Object, configure: Callable[..., object] | None = None, *arguments: object
    ) -> Self:
        """Take over a new handle, and destroy it if it cannot be configured."""
        self._resource = created._resource
        if configure is not None:
            try:
                configure(self, *arguments)
            except BaseException:
                self.close()
                raise
        return self

    def _describe(self) -> tuple[str | None, int]:
        """For descriptors of buffers: the element type, and the number of bytes."""
        raise TypeError(f"a {type(self).__name__} describes no buffer")

    def _recall(self, name: str) -> T:  # type: ignore[type-var]
        """A parameter that the library has no getter for."""
        handle(self, "the object", type(self))
        if name not in self._resource.remembered:
            raise ValueError(f"{name} is unknown: it was not set through this object")
        return self._resource.remembered[name]  # type: ignore[return-value]

    @property
    def closed(self) -> bool:
        """Whether this object can no longer be used."""
        return self._resource.pointer is None

    def close(self) -> None:
        """Destroy the C object if it is ours, as soon as no other C object points at it."""
        self._resource.close()

    def __enter__(self) -> Self:
        handle(self, "the object", type(self))
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __int__(self) -> int:
        handle(self, "the object", type(self))
        self._resource.escaped = True
        self._resource.layout = UNKNOWN
        return self._resource.address

    @property
    def _as_parameter_(self) -> c_void_p:
        return c_void_p(int(self))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Object):
            return NotImplemented
        ours, theirs = self._resource, other._resource
        same = (ours.tag, ours.address) == (theirs.tag, theirs.address)
        return ours is theirs or (same and not self.closed and not other.closed)

    def __hash__(self) -> int:
        return hash(self._resource.address)

    def __repr__(self) -> str:
        state = " closed" if self.closed else "" if self._resource.owned else " borrowed"
        return f"<{type(self).__name__} {self._resource.address:#x}{state}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled")


class StreamObject(Object):
    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, int(self)


def handle(value: Any, name: str, cls: type[Object], also: type[Object] | None = None) -> Any:
    if type(value) is not cls:
        tag = getattr(value, "_tag", None) if not isinstance(value, type) else None
        if tag != cls._tag and (also is None or tag != also._tag):
            raise wrong_type(name, f"a {cls.__name__}", value)
    pointer = value._resource.pointer
    if pointer is None:
        raise ValueError(f"{name} is a closed {type(value).__name__}")
    return pointer


def changing(value: Any, name: str, cls: type[Object]) -> Any:
    """A descriptor that the call may rewrite."""
    if type(value) is not cls or value._resource.pointer is None:
        handle(value, name, cls)
    resource = value._resource
    resource.layout = UNKNOWN
    return resource.pointer


def stream(value: Any, name: str) -> Any:
    if value is None:
        return None
    if hasattr(value, "_resource"):
        if not hasattr(value, "__cuda_stream__"):
            raise wrong_type(name, "a stream", value)
        return handle(value, name, type(value))
    if hasattr(value, "cuda_stream"):  # PyTorch
        address = value.cuda_stream
    elif hasattr(value, "__cuda_stream__"):
        address = value.__cuda_stream__()[1]
    elif type(value).__module__.startswith("cupy.cuda.stream"):  # before CuPy 14
        address = value.ptr
    elif type(value) is int:
        address = value
    else:
        raise wrong_type(name, "a stream, an address or None", value)
    if not 0 <= address < 1 << 64:
        raise OverflowError(f"{name} is not an address: {address}")
    return as_pointer(address)


def destroy(value: Any, name: str, cls: type[Object], release: Callable[[int], None]) -> None:
    """The body of a destroy function. An int is an address from outside, as memory can be."""
    if type(value) is int and hasattr(cls, "nbytes"):
        if not 0 <= value < 1 << 64:
            raise OverflowError(f"{name} is not an address: {value}")
        if owner := find_owner(cls._tag, value):
            owner.close()
        else:
            release(value)
    elif getattr(value, "_tag", None) == cls._tag:
        value.close()
    else:
        raise wrong_type(name, f"a {cls.__name__}", value)


def consumed(value: Any, tag: str = "") -> None:
    """The call has destroyed `value` itself."""
    resource = find_owner(tag, value) if type(value) is int else getattr(value, "_resource", None)
    if resource is not None:
        resource.forget()


def hand_over(address: int | None, holder: Object) -> None:
    """The call has made the object at `address` a part of `holder`, which is of the same type."""
    if resource := find_owner(holder._resource.owner.tag, address or 0):
        share(holder, "parts", resource)
        resource.disown()
        resource.place_within(holder._resource)


def holdings(value: Any) -> list[object]:
    """What has to stay alive for the library to go on using `value`."""
    if hasattr(value, "_cubind_block"):
        return [item for kept in kept_by(value).values() for item in holdings(kept)] + [value]
    if isinstance(value, list | tuple):
        return [item for each in value for item in holdings(each)]
    if isinstance(value, Buffer) and hasattr(value.holder, "_resource"):
        return holdings(value.holder)
    return [getattr(value, "_resource", value)]


def keep(holder: Any, slot: Any, value: object) -> None:
    if isinstance(holder, Object):
        holder._resource.keep(slot, holdings(value))
    else:  # an opaque record, in which the library has put an address
        block_of(holder).kept[addressof(holder)] = value


def share(holder: Object, slot: Any, source: Object | Resource) -> None:
    """`holder` has copied `source`, and with it the pointers that `source` kept."""
    resource = source if isinstance(source, Resource) else source._resource
    kept = list(resource.owner.kept.values())
    holder._resource.keep(slot, [item for items in kept for item in items])


def remember(target: Object, **values: object) -> None:
    target._resource.remembered.update(values)


def parent(value: object) -> Object | None:
    return value if isinstance(value, Object) else None

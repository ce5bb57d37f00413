"""The kinds of parameters and results that know of devices."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Self, Unpack

from ..c.buffers import Use
from ..c.codecs import Codec
from ..call import kinds, objects, results, sequences
from ..call.elements import element_term, letter_of
from ..call.kinds import Options
from ..call.tables import Apply, Native, Parameter, Term, When
from . import batches, info, kernels, operands, scalars, staging, streams
from .allocations import DeviceMemory, _Allocation
from .context import settle
from .current import current_stream


def _or_current(value: Any) -> Any:
    return current_stream() or None if value is None else value


class Stream(Parameter):
    """None is the current stream, unless it is passed `as_is`, or a rule `chooses` the stream."""

    is_resource = True

    def __init__(self, *, as_is: bool = False, chosen: bool = False, **options: Unpack[Options]):
        super().__init__(**options)
        self.optional, self.is_chosen = False, chosen
        self.is_resolved = not (as_is or chosen or self.value or self.becomes)

    def named(self, name: str) -> None:
        self.name = name
        self.becomes = Apply(_or_current, name) if self.is_resolved else self.becomes

    def convert(self) -> Term:
        return self.applied(streams.stream)

    def argument(self) -> Term:
        return "STREAM" if self.is_chosen else self.converted

    def native(self) -> Native | None:
        if self.value or (self.becomes and not self.is_resolved):
            return None
        return Native("stream", function=current_stream if self.is_resolved else None)


class Event(kinds.Handle):
    """Other libraries' events will do too."""

    def convert(self) -> Term:
        return self.applied(streams.event, self.classes[0])


class _Staging:
    """What the kinds of memory that may be on a device have in common."""

    converted: Any
    written: bool
    is_workspace = False  # C may write to it, whatever the prototype says
    has_size = True
    _alignment: str | None = None
    _staged: tuple[str, ...] = ()

    def aligned(self: Any, alignment: str) -> Any:
        """C gets a copy of one that is not at a multiple of so many bytes."""
        self._alignment = alignment
        return self

    def staged(self: Any, holder: str, *others: str) -> Any:
        """C gets what the holder's `_stage` gives for it."""
        self._staged = holder, *others
        return self

    def stage(self, queue: Term) -> Term:
        how = self.converted, queue, self._alignment, self.written or self.is_workspace
        if self._staged:
            return Apply(staging.staged, *how, self.has_size, *self._staged)
        return Apply(staging.aligned, *how) if self._alignment else None

    def _flagged(self, native: Native | None, is_typed: bool = True) -> Native | None:
        """An untyped buffer may be known to its holder by its address."""
        more = ["aligned"] * bool(self._alignment) + ["aligned", "shaped"] * bool(self._staged)
        more += ["addressed"] * bool(self._staged and not is_typed)
        return native and native._replace(flags=(*native.flags, *more))

    def recipe(self: Any, conversion: Any, scope: Mapping[str, Any]) -> object:
        """The address of the memory that C gets in its place, if there is any."""
        if not self._staged or (found := scope[self.converted]) is None:
            return None
        if not scope.get(self._staged[0], objects.Object)._has_repeatable_checks:
            return NotImplemented
        other = scope["__staged"][self.name].enter_result
        return None if other is found else other.address


class AnyArray(_Staging, kinds.HostArray):
    """On the host or on a device."""

    places: tuple[str, ...] = ("host", "device")
    _convert: Any = operands.memory

    def __init__(self, *given: Any, bounded: bool = False, **options: Any) -> None:
        """It is `bounded` if a count's check tells how much of it the call uses."""
        super().__init__(*given, **options)
        self.has_size = bounded or bool(self.nbytes)

    def native(self) -> Native | None:
        return self._flagged(super().native(), self.element is not None or not self.has_size)


class Array(AnyArray):
    """On a device. With `as_storage`, the types that C programs keep its elements in will do."""

    places = ("device",)
    _convert = operands.device

    def __init__(self, *given: Any, as_storage: bool = False, **options: Any) -> None:
        super().__init__(*given, **options)
        self.as_storage, self._meaning = as_storage, ""

    def reports(self, meaning: str) -> Self:
        """If it is None, the call reads it itself, and raises for a number that is not zero."""
        self._meaning, self.optional = meaning, True
        return self

    def stage(self, queue: Term) -> Term:
        if not self._meaning:
            return super().stage(queue)
        blame = "_.library", "FUNCTION", repr(self._meaning)
        return Apply(info.reported, self.converted, queue, repr(self.name), self.nbytes, *blame)

    def applied(self, function: Any, /, *inputs: Term, **named: Term) -> Apply:
        return super().applied(function, *inputs, **named, as_storage=self.as_storage)


class SizedAnyArray(_Staging, kinds.SizedHostArray):
    places: tuple[str, ...] = ("host", "device")
    is_workspace = True
    _convert = operands.memory_sized

    def native(self) -> Native | None:
        return self._flagged(super().native(), is_typed=False)


class SizedArray(SizedAnyArray):
    places = ("device",)

    def convert(self) -> Term:
        return self.applied(operands.device_sized, self.element, written=self.written)


class Operand(_Staging, kinds.Memory):
    """Device memory that a descriptor describes."""

    places = ("device",)
    has_size = False

    def __init__(self, descriptor: str, *, written: bool = False, **options: Unpack[Options]):
        super().__init__(written, False, **options)
        self.descriptor = descriptor

    def convert(self) -> Term:
        return self.applied(operands.operand, self.descriptor, written=self.written)

    def native(self) -> Native | None:
        return self._flagged(Native("array", flags=("device", "shaped")))


class PointerTable(kinds.Memory):
    """`count` addresses on the device. A list of arrays is put there, on the stream of `handle`."""

    places = ("device",)

    def __init__(
        self,
        handle: str,
        count: str,
        element: str | None = None,
        length: str | None = None,
        *,
        written: bool = False,
        **options: Unpack[Options],
    ) -> None:
        """`length` is the least of each array; or a series of them."""
        super().__init__(written, False, **options)
        self.handle, self.count = handle, count
        self.element, self.length = element_term(element), length

    def convert(self) -> Term:
        return self.applied(
            batches.pointer_table, self.count, self.element, self.length, self.written
        )

    def unused(self) -> str:
        return super().unused() and f"({super().unused()}) or not ({self.count})"

    def uses(self) -> Term:
        return Apply(batches.members, self.converted, repr(self.name), self.written)

    def stage(self, queue: Term) -> Term:
        return Apply(batches.uploaded, self.converted, repr(self.name), self.handle)

    def native(self) -> Native | None:
        return Native("array", flags=("device", "shaped"))


class ArrayList(kinds.Sequence):
    """Buffers, each with as many bytes as the sequence `sizes` says."""

    replaces, is_resource = False, True

    def __init__(
        self,
        element: Codec,
        sizes: str,
        *,
        written: bool = False,
        touches: bool = True,
        other_side: str = "",
        **options: Any,
    ) -> None:
        """`other_side` is the list that a batch of copies goes to."""
        super().__init__(element, **options)
        self.sizes, self.written, self.touches, self.other_side = (
            sizes,
            written,
            touches,
            other_side,
        )

    def named(self, name: str) -> None:
        self.name = name
        listed = self.applied(sequences.listed)
        self.becomes = When(f"{name} is not None", listed) if self.optional else listed

    def check(self) -> Term:
        others = {self.other_side: self.other_side} if self.other_side else {}
        return self.applied(operands.each_holds, self.sizes, self.written, self.touches, others)

    def uses(self) -> Term:
        return self.applied(operands.listed_uses, self.sizes, self.written)

    def native(self) -> Native | None:
        return None


class Scalar(Parameter):
    """A number behind a pointer, or `length` of them; a device array if `on_device`."""

    def __init__(
        self,
        element: str | None,
        on_device: str | None = None,
        *,
        length: str | None = None,
        holds: str | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(**options)
        self.element, self.on_device = element_term(element), on_device or False
        self.length, self.holds, self.is_resource = length, holds, bool(on_device)

    def convert(self) -> Term:
        sizes = {"length": self.length, "holds": self.holds}
        return self.applied(scalars.scalar, self.element, self.on_device, **sizes)

    def uses(self) -> Term:
        return [[repr(self.name), self.converted, False]]

    def native(self) -> Native | None:
        return None if self.length else Native("scalar")

    def recipe(self, conversion: Any, scope: Mapping[str, Any]) -> object:
        """Its letter, unless it is an array."""
        if conversion is None or conversion.args[3]:
            return None
        return letter_of(conversion.args[2]) or NotImplemented


class Scale(Parameter):
    """A double if the descriptor is of doubles, and else a float."""

    def __init__(self, descriptor: str) -> None:
        super().__init__()
        self.descriptor = descriptor

    def convert(self) -> Term:
        return self.applied(scalars.scale, self.descriptor)

    def native(self) -> Native | None:
        return Native("scalar")

    def recipe(self, conversion: Any, scope: Mapping[str, Any]) -> object:
        return {4: "f", 8: "d"}[len(scope[self.converted])]


class ScalarResult(Scalar):
    """It is written by the call, and returned. If it is `read`, it goes in as well."""

    is_returned = written = True

    def __init__(self, *given: Any, read: bool = False, **options: Any) -> None:
        super().__init__(*given, **options)
        self.read = read

    def convert(self) -> Term:
        how = {"length": self.length, "read": self.read}
        return self.applied(scalars.ScalarResult, self.element, self.on_device, **how)

    def uses(self) -> Term:
        return [[repr(self.name), f"{self.converted}._as_parameter_", True]]

    def result(self) -> Term:
        return f"{self.converted}.read()"

    def native(self) -> Native | None:
        return None if self.length or self.value else Native("scalar_result")

    def plain(self) -> tuple[str, object] | None:
        return "", None


class KernelArguments(Parameter):
    is_resource = runs_code = True

    def __init__(self, kernel: str) -> None:
        super().__init__()
        self.kernel = kernel

    def convert(self) -> Term:
        return Apply(kernels.kernel_arguments, self.name, self.kernel)

    def uses(self) -> Term:
        return Apply(kernels.arrays_given, self.name, self.kernel)

    def arrays_in(self, value: Any) -> Iterable[Use]:
        return kernels.arrays_in_records(value)

    def native(self) -> Native | None:
        return Native("arguments")

    def recipe(self, conversion: Any, scope: Mapping[str, Any]) -> object:
        return kernels.packing(*conversion.args)


class Allocation(results.Reader):
    """Memory that the call gives. It is borrowed unless it has a `release`."""

    def __init__(
        self,
        cls: type[_Allocation],
        release: Any = None,
        *,
        nbytes: str | None = None,
        stream: str | None = None,
        within: str | None = None,
        **options: bool,
    ) -> None:
        """It is freed on the `stream`."""
        self.made = (
            results.Owned(cls, release, within=within, **options)
            if release
            else results.Borrowed(cls, within=within)
        )
        self.claim, self.nbytes, self.stream = self.made.claim, nbytes, stream

    def read(self, raw: Term, claim: str) -> Term:
        made = self.made.read(raw, claim)
        made = Apply(_Allocation._sized, made, self.nbytes) if self.nbytes else made
        return Apply(DeviceMemory._queued, made, self.stream) if self.stream else made

    def undo(self) -> Term:
        """So that a second try may find room."""
        return Apply(settle) if self.claim else None

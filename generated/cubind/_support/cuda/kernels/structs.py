"""A kernel's struct and vector arguments, from tuples, dicts and NumPy's structured scalars."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from ...errors import wrong_type
from ...interop.arrays import is_device_array
from ...memory.elements import ITEMSIZES
from ...memory.records import fields_of
from .signatures import Parameter, exact, vector_of


class Member(NamedTuple):
    offset: int
    layout: Layout
    bits: tuple[int, int] | None = None  # of a bit-field: its lowest, and how many


class Scalar(NamedTuple):
    size: int
    type: Parameter


class Struct(NamedTuple):
    """Or an array, whose members are numbered. A nameless union is one too."""

    size: int
    name: str
    members: Mapping[str | int, Member]
    is_union: bool = False


Layout: TypeAlias = Scalar | Struct
_CData = ctypes.c_int.__mro__[2]


def has_fields(value: Any) -> bool:
    is_structured = getattr(getattr(value, "dtype", None), "names", None) and not value.ndim
    return isinstance(value, tuple | list | dict) or bool(is_structured)


def vector_layout(parameter: Parameter, size: int) -> Struct | None:
    """CUDA's vector types are known by their names."""
    if (found := vector_of(parameter.spelling)) is None:
        return None
    part, count = found
    step = ITEMSIZES[part.element or ""]
    members = {name: Member(i * step, Scalar(step, part)) for i, name in enumerate("xyzw"[:count])}
    return Struct(size, parameter.spelling, {**members}) if step * count == size else None  # type: ignore[dict-item]


def _names(layout: Struct) -> list[str]:
    """Those of a nameless member count as its own."""
    return [
        name
        for key, (_, inner, _) in layout.members.items()
        for name in ([key] if isinstance(key, str) else _names(inner))  # type: ignore[arg-type]
    ]


def _is_array(layout: Struct) -> bool:
    return layout.name == "array"


def _by_name(value: dict[Any, Any], layout: Struct, name: str) -> dict[str | int, Any]:
    if odd := [each for each in value if each not in _names(layout)]:
        raise TypeError(f"{name} has no field {odd[0]!r}; it has {', '.join(_names(layout))}")
    given: dict[str | int, Any] = {}
    for key, (_, inner, _) in layout.members.items():
        if isinstance(key, str):
            given |= {key: value[key]} if key in value else {}
        elif isinstance(inner, Struct):
            within = {each: value[each] for each in _names(inner) if each in value}
            given |= {key: within} if within or not layout.is_union else {}
    if layout.is_union and len(given) != 1:
        raise TypeError(f"{name} must have just one of {', '.join(_names(layout))}")
    if not layout.is_union and (missing := [e for e in layout.members if e not in given]):
        raise TypeError(f"{name} lacks the field {missing[0]}")
    return given


def _given(value: Any, layout: Struct, name: str) -> dict[str | int, Any]:
    """The value of each member."""
    if names := getattr(getattr(value, "dtype", None), "names", None):
        value = fields_of(value, names)
    if isinstance(value, dict) and not _is_array(layout):
        return _by_name(value, layout, name)
    is_sequence = isinstance(value, Sequence) or hasattr(value, "__array_interface__")
    if not is_sequence or isinstance(value, str) or not getattr(value, "ndim", 1):
        raise wrong_type(name, "a sequence" if _is_array(layout) else "a tuple or a dict", value)
    if layout.is_union:
        raise TypeError(f"{name} is a union; give a dict with one of {', '.join(_names(layout))}")
    if len(value) != len(layout.members):
        listed = "" if _is_array(layout) else f": {', '.join(_names(layout))}"
        raise TypeError(f"{name} has {len(value)} items, but needs {len(layout.members)}{listed}")
    return dict(zip(layout.members, value, strict=True))


def leaves(value: Any, member: Member, name: str) -> Iterator[tuple[str, Any, Member]]:
    """Each number, array or ctypes object in a value: its name, itself, and where it goes."""
    offset, layout, _ = member
    if isinstance(layout, Scalar) or isinstance(value, _CData) and not _is_array(layout):
        yield name, value, member
        return
    for key, each in _given(value, layout, name).items():
        inner = layout.members[key]
        label = f".{key}" if isinstance(key, str) else f"[{key}]" * _is_array(layout)
        yield from leaves(each, inner._replace(offset=offset + inner.offset), name + label)


def _bytes(value: Any, layout: Layout, name: str) -> bytes:
    convert = exact(value, layout.type, name) if isinstance(layout, Scalar) else None
    data = convert(value) if convert else bytes(layout.size) if value is None else value
    data = int(data).to_bytes(8, "little") if hasattr(data, "_as_parameter_") else bytes(data)
    if len(data) != layout.size:
        raise ValueError(f"{name} has {len(data)} bytes, but {layout.size} are expected")
    return data


def _in_bits(data: bytes, member: Member, name: str) -> int:
    (lowest, count), type_ = member.bits or (0, 0), member.layout[1]
    is_signed = str(getattr(type_, "element", "")).startswith("int")
    number = int.from_bytes(data, "little", signed=is_signed)
    if not 0 <= number + (is_signed << count - 1) < 1 << count:
        raise OverflowError(f"{name} is {number}, which does not fit in {count} bits")
    return number % (1 << count) << lowest


def packed(value: Any, layout: Struct, name: str) -> bytes:
    whole = 0
    for label, each, member in leaves(value, Member(0, layout), name):
        data = _bytes(each, member.layout, label)
        bits = _in_bits(data, member, label) if member.bits else int.from_bytes(data, "little")
        whole |= bits << 8 * member.offset
    return whole.to_bytes(layout.size, "little")


def arrays_within(value: Any, layout: Struct, name: str) -> Iterator[tuple[str, Any, bool]]:
    """Each with its name, and whether the kernel may write to it."""
    for label, each, (_, inner, _) in leaves(value, Member(0, layout), name):
        if isinstance(inner, Scalar) and is_device_array(each):
            yield label, each, inner.type.is_pointer and inner.type.written

"""The layout of a kernel's parameter, from the DWARF that the compiler has written."""

from __future__ import annotations

import io
from typing import Any

from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.elf.elffile import ELFFile

from .signatures import Parameter, parameter_of
from .structs import Layout, Member, Scalar, Struct

# `&cubind_layout<i, decltype(&kernel)>` is a kernel that has just that kernel's parameter `i`.
PROBE = """

template <int, class> struct cubind_nth;
template <int i, class P, class... Q>
struct cubind_nth<i, void (*)(P, Q...)> : cubind_nth<i - 1, void (*)(Q...)> {};
template <class P, class... Q> struct cubind_nth<0, void (*)(P, Q...)> { typedef P type; };
template <int i, class K> __global__ void cubind_layout(typename cubind_nth<i, K>::type value) {}
"""
_BASE = "__b_"  # NVRTC gives a base class as a member
_TRANSPARENT = "DW_TAG_typedef", "DW_TAG_const_type", "DW_TAG_volatile_type", "DW_TAG_restrict_type"


def _said(entry: Any, attribute: str, default: Any = None) -> Any:
    found = entry.attributes.get(f"DW_AT_{attribute}")
    value = default if found is None else found.value
    return value.decode() if isinstance(value, bytes) else value


def _type_of(entry: Any) -> tuple[Any, bool]:
    """Behind any typedefs, or None for void; and whether it is const."""
    is_const = False
    while "DW_AT_type" in entry.attributes:
        entry = entry.get_DIE_from_attribute("DW_AT_type")
        is_const |= entry.tag == "DW_TAG_const_type"
        if entry.tag not in _TRANSPARENT:
            return entry, is_const
    return None, is_const


def _named(entry: Any) -> str:
    """As a declaration would have it, less its namespace."""
    name: str = _said(entry, "name", "void") if entry else "void"
    return {"half_t": "cutlass::half_t", "bfloat16_t": "cutlass::bfloat16_t"}.get(name, name)


def _array(entry: Any) -> Layout:
    layout = _layout(_type_of(entry)[0])
    for axis in reversed(list(entry.iter_children())):
        count = _said(axis, "count", _said(axis, "upper_bound", -1) + 1)
        items: Any = {i: Member(i * layout.size, layout) for i in range(count)}
        layout = Struct(count * layout.size, "array", items)
    return layout


def _member(entry: Any) -> Member:
    steps = DWARFExprParser(entry.cu.structs).parse_expr(_said(entry, "data_member_location", []))
    layout, count = _layout(_type_of(entry)[0]), _said(entry, "bit_size")
    offset = sum(each.args[0] for each in steps)
    if count is None:
        return Member(offset, layout)
    # DWARF 2 counts from the highest bit.
    return Member(
        offset, layout, (8 * _said(entry, "byte_size") - _said(entry, "bit_offset") - count, count)
    )


def _struct(entry: Any) -> Struct:
    members: dict[str | int, Member] = {}
    for each in (each for each in entry.iter_children() if each.tag == "DW_TAG_member"):
        name, member = _said(each, "name", ""), _member(each)
        if name and not name.startswith((_BASE, "__dummy", "__nv_no_debug_dummy")):
            members[name] = member
        elif (
            isinstance(member.layout, Struct)
            and member.layout.name != "array"
            and member.layout.members
        ):
            members[len(members)] = member
    return Struct(
        _said(entry, "byte_size"), _named(entry), members, entry.tag == "DW_TAG_union_type"
    )


def _layout(entry: Any) -> Layout:
    match entry.tag:
        case "DW_TAG_pointer_type" | "DW_TAG_reference_type":
            target, is_const = _type_of(entry)
            return Scalar(8, parameter_of(f"{'const ' * is_const}{_named(target)} *"))
        case "DW_TAG_array_type":
            return _array(entry)
        case "DW_TAG_enumeration_type":
            size, values = _said(entry, "byte_size"), [
                _said(e, "const_value") for e in entry.iter_children()
            ]
            sign = "u" * (max(values, default=0) >= 1 << 8 * size - 1)
            return Scalar(
                size, Parameter(_named(entry), f"{sign}int{8 * size}", False, False, False)
            )
    number = parameter_of(_named(entry))
    if number.element or entry.tag == "DW_TAG_base_type":
        return Scalar(_said(entry, "byte_size"), number)
    return _struct(entry)


def layout_in(image: bytes, symbol: str) -> Layout | None:
    """Of the only parameter of that kernel, in a cubin that was compiled with -G."""
    dwarf = ELFFile(io.BytesIO(image)).get_dwarf_info(relocate_dwarf_sections=False)
    for entry in (each for unit in dwarf.iter_CUs() for each in unit.iter_DIEs()):
        if symbol in (_said(entry, "MIPS_linkage_name"), _said(entry, "linkage_name")):
            for each in entry.iter_children():
                return _layout(_type_of(each)[0])
    return None

"""The layout of a kernel's parameter, from the DWARF that the compiler has written."""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from typing import Any

from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.elf.elffile import ELFFile

from .signatures import parameter_of, vector_of
from .structs import Layout, Member, Scalar, Struct

# `&cubind_layout<i, decltype(&kernel)>` is a kernel that has just that kernel's parameter `i`.
# Every name is prefixed with `$`, which stands for `cubind_`, since the source may have any macro.
PROBE = """

template <int, class> struct $nth;
template <int $i, class $P, class... $Q>
struct $nth<$i, void (*)($P, $Q...)> : $nth<$i - 1, void (*)($Q...)> {};
template <class $P, class... $Q> struct $nth<0, void (*)($P, $Q...)> { typedef $P $type; };
template <int $i, class $K> __global__ void $layout(typename $nth<$i, $K>::$type $value) {}
""".replace("$", "cubind_")
# What stands in the way of debug information. The value of one may be the next option.
_OPTIMIZING = re.compile(r"\s*--?(dopt|Xptxas|ptxas-options|Ofc|Ofast-compile)\b(=|\s*\S)?")
# The classes that stand for one number, less their namespaces.
_NUMBER = re.compile(r"__half|__nv_\w+|complex<\w+>|(half|bfloat16|float_e4m3|float_e5m2)_t")
_BASE = "__b_"  # NVRTC 13.0 gives a base class as a member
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
    """As `parameter_of` knows it. Any class but a number or a vector is as good as void."""
    name: str = _said(entry, "name", "void") if entry else "void"
    if found := _NUMBER.fullmatch(name):
        return f"cutlass::{name}" if found[1] else name
    return name if entry is None or entry.tag == "DW_TAG_base_type" or vector_of(name) else "void"


def _array(entry: Any) -> Layout:
    layout = _layout(_type_of(entry)[0])
    for axis in reversed(list(entry.iter_children())):
        count = _said(axis, "count", _said(axis, "upper_bound", -1) + 1)
        items: Any = {i: Member(i * layout.size, layout) for i in range(count)}
        layout = Struct(count * layout.size, items, "array")
    return layout


def _member(entry: Any) -> Member:
    steps = DWARFExprParser(entry.cu.structs).parse_expr(_said(entry, "data_member_location", []))
    layout, count = _layout(_type_of(entry)[0]), _said(entry, "bit_size")
    offset = sum(each.args[0] for each in steps)
    if count is None:
        return Member(offset, layout)
    # DWARF 2 counts from the highest bit, which in a packed struct may be past the unit's end.
    highest = (_said(entry, "bit_offset") + 128) % 256 - 128
    return Member(offset, layout, (8 * _said(entry, "byte_size") - highest - count, count))


def _struct(entry: Any) -> Layout:
    members: dict[str | int, Member] = {}
    for each in entry.iter_children():
        if each.tag not in ("DW_TAG_member", "DW_TAG_inheritance") or _said(each, "virtuality"):
            continue
        name, member = _said(each, "name", ""), _member(each)
        if name and not name.startswith((_BASE, "__dummy", "__nv_no_debug_dummy")):
            members[name] = member
        elif getattr(member.layout, "names", None):
            members[len(members)] = member
    if _said(entry, "name", "").startswith("array<") and [*members] == ["__elems_"]:  # libcu++'s
        return members["__elems_"].layout
    kind: Any = "union" if entry.tag == "DW_TAG_union_type" else "struct"
    return Struct(_said(entry, "byte_size"), members, kind)


def _layout(entry: Any) -> Layout:
    if entry.tag in ("DW_TAG_pointer_type", "DW_TAG_reference_type"):
        target, is_const = _type_of(entry)
        return Scalar(8, parameter_of(f"{'const ' * is_const}{_named(target)} *"))
    if entry.tag == "DW_TAG_array_type":
        return _array(entry)
    if (number := parameter_of(_named(entry))).element:
        return Scalar(_said(entry, "byte_size"), number)
    if entry.tag in ("DW_TAG_base_type", "DW_TAG_enumeration_type"):
        return Scalar(_said(entry, "byte_size"), None)
    return _struct(entry)


def probing(source: str, options: Sequence[str]) -> tuple[str, list[str]]:
    """A source and options that give the same layouts, with debug information, in a cubin."""
    kept, is_value = [], False
    for each in options:
        if not is_value and not (found := _OPTIMIZING.match(each)):
            kept.append(re.sub(r"^(\s*-[-\w]+[= ])?compute_", r"\1sm_", each))
        is_value = not is_value and found is not None and not found[2]
    is_debug = any(each.strip() in ("-G", "--device-debug") for each in kept)
    start = "#undef __CUDACC_DEBUG__\n" * (not is_debug)
    return start + source.removeprefix("\ufeff") + PROBE, kept + ["-G"] * (not is_debug)


def layout_in(image: bytes, symbol: str) -> Layout | None:
    """Of the only parameter of that kernel, in a cubin that was compiled with -G."""
    dwarf = ELFFile(io.BytesIO(image)).get_dwarf_info(relocate_dwarf_sections=False)
    for entry in (each for unit in dwarf.iter_CUs() for each in unit.iter_DIEs()):
        if symbol in (_said(entry, "MIPS_linkage_name"), _said(entry, "linkage_name")):
            for each in entry.iter_children():
                return _layout(_type_of(each)[0])
    return None

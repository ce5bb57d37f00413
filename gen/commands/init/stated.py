"""The roles that a header states, and a line to fill in for each pointer that it leaves open."""

import re
from collections.abc import Iterator, Mapping

from ... import ir
from ...bind import Named, Source
from ...resolve.likely_lengths import callback_lengths as callback_lengths
from ...resolve.likely_lengths import text_lengths
from ...spec.roles import REST, RESULT, Role
from .lines import Line, entry

_DIRECTION = r"\[\s*(in|out|inout|in\s*,\s*out|out\s*,\s*in)\s*\]"
_PARAMETER = re.compile(
    rf"[@\\]param\s*(?:{_DIRECTION}\s*(\w+)|\s(\w+)\s*{_DIRECTION})(.*?)(?=[@\\](?:param|ret)|\Z)",
    re.DOTALL | re.IGNORECASE,
)
# In a pointer's name or description, any sign of more than one value, or of another place.
_MANY = re.compile(
    r"array|buf|list|vec|matri|tensor|table|element|sample|coord|device|gpu|\dx\d|xy|rgb"
    r"|\b(\d+|two|three|four|six|eight|nine|pair|each|all)\b|\b(float|double|int|value|item|entrie)s\b",
    re.IGNORECASE,
)
_ACCESS = {"read_only": "in", "write_only": "out", "read_write": "inout"}


def _arguments(function: ir.Function, name: str) -> list[tuple[str, ...]]:
    return [each.arguments for each in function.attributes if each.name == name]


def _at(function: ir.Function, index: str) -> str:
    """The parameter that an attribute means, counting from one."""
    names = function.signature.names
    return names[int(index) - 1] if index.isdecimal() and 0 < int(index) <= len(names) else ""


def deallocator(source: Source, function: ir.Function) -> str:
    for arguments in filter(None, _arguments(function, "malloc")):
        found = source.releaser(arguments[0].removeprefix("__builtin_"))
        if found and len(found.signature.parameters) == 1:
            return found.name
    return ""


def _directions(source: Source, function: ir.Function) -> Iterator[tuple[str, str, str, str]]:
    """A parameter, its direction, the parameter that has its length, and what is said of it."""
    for found in _PARAMETER.finditer(source.header.comments.get(function.name, "")):
        direction = (found[1] or found[4]).lower()
        yield found[2] or found[3], direction if len(direction) < 4 else "inout", "", found[5]
    for mode, index, *length in (each for each in _arguments(function, "access") if len(each) > 1):
        if direction := _ACCESS.get(mode.strip("_"), ""):
            yield _at(function, index), direction, _at(function, "".join(length)), ""


def _is_bytes(target: ir.Type) -> bool:
    target = ir.resolve(target)
    return isinstance(target, ir.Void) or (isinstance(target, ir.Scalar) and target.size == 1)


def _array(target: ir.Type, direction: str, length: str) -> str:
    if direction == "out":
        is_number = _is_bytes(target) and getattr(ir.resolve(target), "kind", "char") != "char"
        return f"out length({length}) as(char)" if is_number else f"out length({length})"
    if direction == "inout":
        return f"host bytes({length})" if _is_bytes(target) else f"host holds({length})"
    if getattr(ir.resolve(target), "kind", "") == "char":
        return f"text length({length})"
    return f"host in size({length})" if _is_bytes(target) else f"length({length})"


def _parameters(named: Named, function: ir.Function) -> Iterator[tuple[str, str, bool]]:
    """Each role, and whether it is stated in full."""
    signature = function.signature
    parameters = dict(zip(signature.names, signature.parameters, strict=True))
    numbers = (ir.resolve(each.type) for each in signature.parameters)
    has_count = any(getattr(each, "kind", "") in ("int", "uint") for each in numbers)
    for name, direction, length, remark in _directions(named.source, function):
        parameter = parameters.get(name)
        target = ir.pointee(parameter.type) if parameter else None
        if not parameter or not target or named.handles.of(parameter.type):
            continue
        if length:
            yield name, _array(target, direction, length), True
        elif not isinstance(ir.resolve(target), ir.Signature):
            may_be_many = has_count or parameter.array or _MANY.search(f"{name} {remark}")
            is_address = ir.pointee(target) and not named.handles.of(target)
            yield name, direction, not (may_be_many or _is_bytes(target) or is_address)


def _result(named: Named, function: ir.Function) -> tuple[str, bool]:
    result = function.signature.result
    if not _arguments(function, "malloc"):
        return "", False
    release = deallocator(named.source, function)
    owned = f"owned({release or 'free'})"
    if named.handles.of(result):
        return owned if release else "owned", bool(release)
    for factors in _arguments(function, "alloc_size"):
        size = " * ".join(_at(function, each) for each in factors)
        return f"host bytes({size}) {owned}", bool(release)
    is_text = ir.plain(result) == ir.plain(ir.C_STRING)
    return f"text {owned}" if is_text else f"copied {owned}", is_text and bool(release)


def _nullable(function: ir.Function) -> set[str]:
    """Those that a `nonnull` with a list leaves out."""
    lists = _arguments(function, "nonnull")
    listed = {_at(function, index) for each in lists for index in each}
    return set(function.signature.names) - listed if lists and all(lists) else set()


def roles(
    named: Named, function: ir.Function, inferred: Mapping[str, Role], why_raw: str
) -> Iterator[Line]:
    signature, nullable = function.signature, _nullable(function)
    said = {name: (role, is_stated) for name, role, is_stated in _parameters(named, function)}
    lengths = dict(text_lengths(signature))
    for name, parameter in zip(signature.names, signature.parameters, strict=True):
        if not ir.pointee(parameter.type):
            continue
        known = inferred[name].words
        role, is_stated = said.get(name, ("", False))
        is_in_doubt = re.search(rf"(length|end) of {name}\b", why_raw)
        is_settled = (known or named.handles.of(parameter.type)) and not is_in_doubt
        if is_stated and "owned" not in known:
            is_optional = name in nullable and not role.startswith("out")
            yield entry((function.name, name), f"{role} optional" if is_optional else role)
        elif name in lengths and "text" in known:
            yield entry((function.name, name), f"text length({lengths[name]})", is_on=False)
        elif "text" in known and is_in_doubt:
            yield entry((function.name, name), "text", is_on=False)
        elif "owned" in known and not is_settled:
            yield entry((function.name, name), "out owned", is_on=False)
        elif not is_settled:
            yield entry((function.name, name), role, is_on=False)
        elif name in nullable and "owned" not in known:
            yield entry((function.name, name), "+optional")
    if signature.variadic and signature.parameters:
        yield entry((function.name, REST), "", is_on=False)
    role, is_stated = _result(named, function)
    is_known = ir.resolve(signature.result) == ir.C_STRING or named.handles.of(signature.result)
    if ir.pointee(signature.result) and (role or not is_known or "its result" in why_raw):
        yield entry((function.name, RESULT), role, is_stated)

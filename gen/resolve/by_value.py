"""Which registers carry a record that is passed by value, and when libffi cannot be told.

The rules are those of the System V x86-64 ABI and of AAPCS64.
"""

from collections.abc import Iterator

from .. import ir
from .findings import Unbindable
from .source import Source

_INTEGER_REGISTERS, _FLOAT_REGISTERS = 6, 8


def size_of(source: Source, type_: ir.Type) -> int:
    match ir.resolve(type_):
        case ir.Scalar(size=size) | ir.Blob(size=size):
            return size
        case ir.Array(element=element, length=length):
            return size_of(source, element) * (length or 0)
        case ir.RecordType(key=key):
            return source.header.records[key].size or 0
        case ir.EnumType(key=key):
            return source.enums[key].underlying.size if key in source.enums else 4
    return 8


def _is_ordinary(type_: ir.Type) -> bool:
    if isinstance(type_, ir.Scalar):
        return type_.kind != "complex" and type_.size in (
            (4, 8) if type_.kind == "float" else (1, 2, 4, 8)
        )
    return isinstance(type_, ir.Pointer | ir.EnumType)


def vector_size(source: Source, type_: ir.Type) -> int:
    """Of a vector that fills one float register, or half of one. Otherwise zero."""
    match ir.resolve(type_):
        case ir.Array(vector=True, length=int(length)) if length > 1:
            return size if (size := size_of(source, type_)) in (8, 16) else 0
    return 0


def needs_shim(source: Source, signature: ir.Signature) -> bool:
    """libffi fills only the lower half of a register."""
    return any(vector_size(source, each) == 16 for each in ir.children(signature))


def _is_complex(type_: ir.Type) -> bool:
    return isinstance(type_, ir.Scalar) and type_.kind == "complex" and type_.size in (8, 16)


def _leaves(
    source: Source, type_: ir.Type, offset: int, seen: set[tuple[str, int]]
) -> Iterator[tuple[int, int, bool]]:
    """The offset and size of each number in a small record, and whether it is a float.

    `seen` has the records that have been gone through, with their offsets.
    """
    type_, size = ir.resolve(type_), size_of(source, type_)
    if isinstance(type_, ir.RecordType):
        if (type_.key, offset) in seen:
            return
        seen.add((type_.key, offset))
        record = source.header.records[type_.key]
        if record.padding_bits:
            raise Unbindable("has an unnamed bit-field or a member that is not bound")
        for field in record.fields:
            if field.bits:
                length = (sum(field.bits) + 7) // 8
                yield from ((offset + field.offset + i, 1, False) for i in range(length))
            else:
                yield from _leaves(source, field.type, offset + field.offset, seen)
    elif isinstance(type_, ir.Array) and not type_.vector:
        if not size:
            raise Unbindable("has an array of no length")
        step = size_of(source, type_.element)
        for start in range(offset, offset + size, step):
            yield from _leaves(source, type_.element, start, seen)
    elif _is_complex(type_):
        part = ir.Scalar("float", size // 2, "")
        yield from _leaves(source, ir.Array(part, 2), offset, seen)
    elif not _is_ordinary(type_):
        raise Unbindable("has a member that libffi cannot describe")
    elif offset % size:
        raise Unbindable("is packed")
    else:
        yield offset, size, isinstance(type_, ir.Scalar) and type_.kind == "float"


def _classify(source: Source, record: ir.Record) -> tuple[list[bool], str]:
    """For x86-64, which eightbytes go in float registers; for Arm, the floats if all are alike."""
    size = record.size or 0
    if not size or record.alignment > 16 or record.base:
        raise Unbindable("is specially aligned" if size else "is empty or incomplete")
    if size > 4 * max(record.alignment, 8):  # Arm has four registers for one; x86-64 has two
        return [], ""
    leaves = set(_leaves(source, ir.RecordType(record.key), 0, set()))
    if any(is_float and width > record.alignment for _, width, is_float in leaves):
        raise Unbindable("is packed")
    kinds = {(width, is_float) for _, width, is_float in leaves}
    uniform = ""
    if kinds in ({(4, True)}, {(8, True)}) and len(leaves) * min(kinds)[0] == size:
        if len(leaves) <= 4:
            uniform = ("f" if min(kinds)[0] == 4 else "d") * len(leaves)
    if size > 16:
        return [], uniform
    groups = [{f for at, _, f in leaves if at // 8 == i} for i in range((size + 7) // 8)]
    if not all(groups):
        raise Unbindable("has eight bytes of padding")
    return [group == {True} for group in groups], uniform


def pieces(source: Source, record: ir.Record) -> str:
    """The stand-in members for the run time: see `layouts._carrier`."""
    try:
        floats, arm = _classify(source, record)
    except Unbindable:
        return ""
    unit, letters = (8, "qd") if record.alignment >= 8 else (4, "if")
    starts = range(0, record.size or 0, unit) if any(floats) else ()
    x86 = "".join(letters[floats[start // 8]] for start in starts)
    return x86 if x86 == arm else f"{x86}/{arm}"


def check_call(source: Source, signature: ir.Signature) -> None:
    """Raise Unbindable unless every argument and the result would arrive unchanged."""
    if needs_shim(source, signature) and signature.variadic:
        raise Unbindable("the shim, which a vector of 16 bytes needs, cannot pass on `...`")
    integers = floats = 0
    result = _registers(source, signature.result)
    if isinstance(ir.resolve(signature.result), ir.RecordType) and not result:
        integers = 1  # the address of the result
    for parameter in signature.parameters:
        needed = _registers(source, parameter.type)
        after = integers + needed.count(False), floats + needed.count(True)
        if after[0] <= _INTEGER_REGISTERS and after[1] <= _FLOAT_REGISTERS:
            # libffi copies both eightbytes to the last integer register, and so into xmm0.
            if needed == [False, True] and after[0] == _INTEGER_REGISTERS and floats:
                raise Unbindable(f"libffi would misplace {ir.spell(parameter.type)} by value")
            integers, floats = after


def _registers(source: Source, declared: ir.Type) -> list[bool]:
    type_ = ir.resolve(declared)
    if isinstance(type_, ir.RecordType):
        try:
            return _classify(source, source.header.records[type_.key])[0]
        except Unbindable as reason:
            raise Unbindable(f"{ir.spell(declared)} is passed by value and {reason}") from None
    if isinstance(type_, ir.Void) or (
        isinstance(type_, ir.Scalar) and (type_.kind, type_.size) == ("float", 16)
    ):
        return []
    if _is_complex(type_):
        return [True] * (size_of(source, type_) // 8)
    if size := vector_size(source, type_):
        return [True] if size == 8 else [False, False]
    if _is_ordinary(type_) or is_va_list(type_):
        return [isinstance(type_, ir.Scalar) and type_.kind == "float"]
    raise Unbindable(f"ctypes cannot pass {ir.spell(declared)} by value")


def is_va_list(type_: ir.Type) -> bool:
    return isinstance(type_, ir.Blob) and type_.spelling == "__builtin_va_list"

"""Spells C types as the run time's type codes, which `_support/tables.py` describes."""

from .. import ir
from . import byvalue
from .context import Context, Unbindable

_LETTERS = {"int": "i", "uint": "u", "float": "f", "complex": "c"}


def code(context: Context, type_: ir.Type) -> str:
    if context.handle_of(type_) and isinstance(ir.resolve(type_), ir.Pointer):
        return "ptr"
    match ir.resolve(type_):
        case ir.Scalar(kind=kind, size=size):
            return f"{_LETTERS[kind]}{8 * size}" if kind in _LETTERS else kind
        case ir.Blob(size=size):
            return f"[{size}]u8"
        case ir.Array(element=element, length=length):
            return f"[{'' if length is None else length}]{code(context, element)}"
        case ir.EnumType(key=key):
            return f"@{context.type_names[key]}" if key in context.type_names else "u32"
        case ir.RecordType(key=key) if key in context.type_names:
            return f"@{context.type_names[key]}"
        case ir.Pointer(target=target, const=const):
            inner = code(context, target)
            if isinstance(ir.resolve(target), ir.Signature):
                return inner
            if inner == "char" and const:
                return "str"
            return "ptr" if inner == "void" else f"*{inner}"
        case ir.Signature() as signature:
            return _callback(context, signature)
    return "void"


def _callback(context: Context, signature: ir.Signature) -> str:
    """A plain pointer where ctypes could not call a Python function correctly."""
    parts = ir.children(signature)
    if signature.variadic or any(isinstance(ir.resolve(part), ir.RecordType) for part in parts):
        return "ptr"
    try:
        return call(context, signature)
    except Unbindable:
        return "ptr"


def call(context: Context, signature: ir.Signature) -> str:
    byvalue.check_call(context, signature)
    parts = [
        "ptr" if byvalue.is_va_list(ir.resolve(parameter.type)) else code(context, parameter.type)
        for parameter in signature.parameters
    ]
    return f"({','.join(parts + ['...'] * signature.variadic)}){code(context, signature.result)}"


def number(context: Context, type_: ir.Type) -> str:
    """Like `code`, but an enum is the integer under it."""
    resolved = ir.resolve(type_)
    if isinstance(resolved, ir.EnumType) and resolved.key in context.enums:
        return code(context, context.enums[resolved.key].underlying)
    return code(context, type_)


def ctypes_name(number_code: str) -> str:
    """What ctypes calls a number or a pointer; empty if it has no such class."""
    if number_code[0] in "iu" and number_code[1:] in ("8", "16", "32", "64"):
        return f"c_{'u' * (number_code[0] == 'u')}int{number_code[1:]}"
    return _CTYPES.get(number_code, "")


_CTYPES = {
    "bool": "c_bool",
    "char": "c_char",
    "f32": "c_float",
    "f64": "c_double",
    "f128": "c_longdouble",
    "ptr": "c_void_p",
    "str": "c_char_p",
}

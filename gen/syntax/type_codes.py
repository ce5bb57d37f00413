"""Spells types as the run time's codes, which `_support/memory/type_tables.py` describes."""

from ..model import types
from ..model.functions import Symbol
from ..model.library import AttributeType

_SIMPLE: dict[type[types.Type], str] = {
    types.Void: "void",
    types.Bool: "bool",
    types.Address: "ptr",
    types.AnyPointer: "ptr",
    types.String: "str",
    types.DevicePointer: "device",
    types.OutputStream: "stream",
}


def code(type_: types.Type) -> str:
    match type_:
        case types.Integer(bits=bits, signed=signed):
            return f"i{bits}" if signed else f"u{bits}"
        case types.Real(bits=bits):
            return f"f{bits}"
        case types.Complex(bits=bits):
            return f"c{bits}"
        case types.Enum(name=name) | types.Record(name=name):
            return f"@{name}"
        case types.Handle(name=name):
            return f"^{name}"
        case types.Array(element=element, length=length, is_text=is_text):
            return f"[{'' if length is None else length}]{'W' * is_text}{code(element)}"
        case types.Char(signed=signed):
            return {None: "char", True: "schar", False: "uchar"}[signed]
        case types.Text(width=width, optional=optional):
            text = f"text{8 * width}" if width > 1 else "text"
            return f"?{text}" if optional else text
        case types.Pointer(target=target, is_text=True):
            return f"L*{code(target)}"
        case types.Pointer(target=target):
            return f"*{code(target)}"
        case types.Signature(result=result, parameters=parameters, variadic=variadic):
            parts = [*map(code, parameters), "..."] if variadic else map(code, parameters)
            return f"({','.join(parts)}){code(result)}"
        case types.Opaque(may_be_data=may_be_data):
            return "ptr" if may_be_data else "u64"
        case types.Reference(target=target, const=const):
            return f"={code(target)}" if const else f"&{code(target)}"
        case types.Deduced(name=name, is_pointer=is_pointer):
            return f"auto{name}{'*' * is_pointer}"
        case types.ArrayPointer(element=element, const=const):
            return f"*={code(element)}" if const else f"*{code(element)}"
    return _SIMPLE[type(type_)]


def callback_code(signature: types.Signature) -> str:
    """A callback gives C a number or an address."""
    result = types.stored(signature.result)
    if isinstance(result, types.Handle | types.Text):
        result = types.Address() if isinstance(result, types.Handle) else types.String()
    return code(types.Signature(result, signature.parameters))


def table_entry(value: str | AttributeType) -> str:
    if isinstance(value, str):
        return value
    return f"={code(value.type)}" if value.itself else code(value.type)


def cell(type_: types.Type) -> str:
    """The key of the storage for one value that C writes, as `call/cells.py` has it."""
    match type_ := types.stored(type_):
        case types.Text():
            return "text"
        case types.Handle() | types.Address():
            return "ptr"
        case types.Char(signed=bool(signed)):
            return "i8" if signed else "u8"
    return code(type_)


def ctypes_name(type_: types.Type) -> str:
    """What ctypes calls a number or a pointer; empty if it has no such class."""
    match type_:
        case types.Integer(bits=8 | 16 | 32 | 64 as bits, signed=signed):
            return f"c_int{bits}" if signed else f"c_uint{bits}"
        case types.Real(bits=bits):
            return {32: "c_float", 64: "c_double", 128: "c_longdouble"}.get(bits, "")
        case types.Char():
            return "c_char"
    known = {"bool": "c_bool", "ptr": "c_void_p", "str": "c_char_p"}
    return known.get(_SIMPLE.get(type(type_), ""), "")


def symbol(reached: Symbol) -> str:
    """As `_support/loading/library.py` takes it."""
    return f"{reached.route}:{reached.symbol}" if reached.route else reached.symbol

"""The first layer: every declaration under its C name."""

import functools
import textwrap

from .. import ir, model
from . import codes
from .context import Context, Unbindable
from .naming import literal
from .words import escaped, is_name


@functools.cache
def prototype_doc(prototype: str) -> tuple[str, ...]:
    text = f"`{prototype}`".replace("\\", "\\\\").replace('"', "'")
    if len(text) <= 88:
        return (text,)
    # Only after a comma, so that a parameter stays on one line.
    text = text.replace(" ", "\0").replace(",\0", ", ")
    lines = textwrap.wrap(text, 88, break_long_words=False, break_on_hyphens=False)
    return tuple(line.replace("\0", " ") for line in lines)


def deprecation(function: ir.Function, helpers: str) -> tuple[str, ...]:
    return (f'{helpers}deprecated("{function.name} is deprecated")',) * function.deprecated


class _Names:
    def __init__(self, context: Context) -> None:
        header = context.header
        self.skipped = context.library.skipped
        self.declared = {*header.functions, *header.typedefs, *header.constants, *header.renames}
        self.declared.update(context.values)

    def of(self, c_name: str) -> str:
        """Empty, and reported, for a name that Python cannot have."""
        if not is_name(c_name):
            self.skipped.append(ir.Skipped(c_name, "not a name in Python"))
            return ""
        return c_name if escaped(c_name, ()) == c_name else escaped(c_name, self.declared)


def build_raw(context: Context) -> dict[str, str]:
    """Returns the type code of each function that can be called."""
    header, raw, names = context.header, context.library.raw, _Names(context)
    values = context.values | {name: each.value for name, each in header.constants.items()}
    for c_name, value in values.items():
        if c_name not in header.renames and (name := names.of(c_name)):
            raw.constants[name] = literal(value)
    types = {name: typedef.type for name, typedef in header.typedefs.items()}
    types |= {name: types[target] for name, target in header.renames.items() if target in types}
    for key in context.type_names:
        if " " in key and "." not in key:
            tagged = ir.EnumType(key) if key in context.enums else ir.RecordType(key)
            types[escaped(key.replace(" ", "_"), names.declared)] = tagged
    for c_name, type_ in types.items():
        if c_name not in values and (name := names.of(c_name)):
            alias = ir.Alias(c_name, ir.resolve(type_))
            raw.types[name] = kind = codes.number(context, alias)
            raw.hints[name] = f" = {hint}" if (hint := _type_hint(kind)) else ": _Any"
    signatures = _build_functions(context, names)
    for macro, target in header.renames.items():
        if target in signatures and (name := names.of(macro)):
            raw.renames[name] = names.of(target)
    return signatures


def _type_hint(kind: str) -> str:
    if kind[0] == "@":
        return f"_cubind_types.{kind[1:]}"
    return f"_cubind_ctypes.{name}" if (name := codes.ctypes_name(kind)) else ""


def _build_functions(context: Context, names: _Names) -> dict[str, str]:
    signatures = {}
    for c_name, function in context.header.functions.items():
        try:
            kind = codes.call(context, function.signature)
        except Unbindable as reason:
            context.library.skipped.append(ir.Skipped(c_name, str(reason)))
            continue
        if not (name := names.of(c_name)):
            continue
        signatures[c_name] = kind
        symbol = f", {function.symbol!a}" * (function.symbol != name)
        context.library.raw.functions.append(
            model.Function(
                name,
                _parameters(context, function.signature),
                _result_hint(codes.number(context, function.signature.result)),
                prototype_doc(function.prototype),
                decorators=(
                    f'_cubind_raw.function("{kind}"{symbol})',
                    *deprecation(function, "_cubind."),
                ),
            )
        )
    return signatures


def _parameters(context: Context, signature: ir.Signature) -> tuple[model.Parameter, ...]:
    found: dict[str, model.Parameter] = {}
    for position, parameter in enumerate(signature.parameters):
        name = parameter.name.lstrip("_")
        name = escaped(name if is_name(name) else f"arg{position}", found)
        found[name] = model.Parameter(name, _argument_hint(context, parameter.type))
    parameters = [*found.values(), model.Parameter("/")] if found else []
    rest = model.Parameter(f"*{escaped('rest', found)}", "_Any")
    return (*parameters, *[rest] * signature.variadic)


def _argument_hint(context: Context, type_: ir.Type) -> str:
    kind = codes.number(context, type_)
    return "_Int" if kind[0] in "iu" else "_Float" if kind[0] == "f" else "_Any"


def _result_hint(kind: str) -> str:
    if kind[0] == "@":
        return _type_hint(kind)
    if kind[0] in "iu" or kind in ("bool", "char"):
        return "int"
    return {"void": "None", "ptr": "int | None"}.get(kind, "float" if kind[0] == "f" else "_Any")

"""Spells the functions of a C shim."""

from dataclasses import dataclass

from .. import ir

_HALVES = ir.Blob(16, "cubind_halves")


@dataclass(frozen=True)
class Wrapper:
    declaration: str
    statement: str


def _is_wide(type_: ir.Type) -> bool:
    match ir.resolve(type_):
        case ir.Array(element=ir.Scalar(size=size), length=int(length)):
            return size * length == 16
    return False


def _as_vector(type_: ir.Type) -> ir.Type:
    """Which needs no header. All vectors of one size are passed alike."""
    if isinstance(type_, ir.Array):
        return ir.Blob(0, "cubind_vector" if _is_wide(type_) else "double")
    return type_


def wrapper(function: ir.Function) -> Wrapper:
    """One for a function of the library takes that function's address first."""
    signature, parameters, arguments = function.signature, [], []
    callee = function.name
    if function.home == "library":
        result, *taken = map(_as_vector, ir.children(signature))
        wrapped = ir.Signature(result, tuple(ir.Parameter("", each) for each in taken))
        parameters.append(ir.Parameter(callee := "cubind_function", ir.Pointer(wrapped)))
    for position, each in enumerate(signature.parameters):
        name, type_ = f"cubind_{position}", _as_vector(each.type)
        parameters.append(ir.Parameter(name, _HALVES if _is_wide(each.type) else type_))
        vector = f"({ir.spell(type_)})(cubind_both){{.halves = {name}}}.vector"
        arguments.append(vector if _is_wide(each.type) else name)
    call = callee if function.home == "plain macro" else f"{callee}({', '.join(arguments)})"
    result = _as_vector(signature.result)
    if _is_wide(signature.result):
        result, call = _HALVES, f"(cubind_both){{.vector = (cubind_vector){call}}}.halves"
    declaration = ir.spell(ir.Signature(result, tuple(parameters)), f"cubind_shim_{function.name}")
    return Wrapper(
        declaration, call if isinstance(ir.resolve(result), ir.Void) else f"return {call}"
    )

"""Spells the C++ statement that makes one call, for the front end to try and the shim to compile.

The arguments are at `cubind_a`. The result or its address goes to `cubind_out`, and text to
`cubind_text`. Every name of ours that is in scope has that prefix, so that it hides no class.
"""

from . import ir

PARAMETERS = "void **cubind_a, void *cubind_out, std::ostream &cubind_text"


def _spell(type_: ir.Type) -> str:
    match type_:
        case ir.Reference(target=target):
            return _spell(target)
        case ir.Pointer(target=target, const=const):
            return f"{_spell(target)} const *" if const else f"{_spell(target)} *"
    return ir.spell(type_)


def _argument(type_: ir.Type, position: int) -> str:
    spelled = _spell(type_)
    if spelled == _spell(ir.STREAM):
        return "cubind_text"
    if spelled == _spell(ir.STRING):
        return f"std::string(cubind_arg<const char *>(cubind_a[{position}]))"
    if isinstance(type_, ir.Reference) and type_.const and not spelled.endswith("*"):
        spelled = f"const {spelled}"
    return f"cubind_arg<{spelled}>(cubind_a[{position}])"


def _callee(member: ir.Member) -> str:
    if member.has_self:
        receiver = f"{member.owner} const" if member.const else member.owner
        return f"cubind_arg<{receiver}>(cubind_a[0]).{member.callee}"
    if member.name == ir.CONSTRUCTOR:
        return member.owner
    return f"{member.owner}::{member.callee}" if member.owner else member.callee


def statement(member: ir.Member) -> str:
    numbered = enumerate(member.signature.parameters, 1 if member.has_self else 0)
    arguments = ", ".join(_argument(each.type, position) for position, each in numbered)
    call, result = f"{_callee(member)}({arguments})", member.signature.result
    target = result.target if isinstance(result, ir.Reference) else result
    if member.name == ir.CONSTRUCTOR:
        return f"new (cubind_out) {call};"
    if isinstance(target, ir.Void) or target == ir.STREAM:
        return f"{call};"
    if target == ir.STRING or result == ir.C_STRING:
        return f"cubind_text << {call};"
    if isinstance(result, ir.Reference):
        return f"cubind_arg<const void *>(cubind_out) = std::addressof({call});"
    return f"new (cubind_out) auto({call});"

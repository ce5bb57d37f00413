"""Spells the C++ statement that makes one call, for the front end to try and the shim to compile.

The arguments are at `cubind_a`. The result or its address goes to `cubind_out`, and text to
`cubind_text`. Every name of ours that is in scope has that prefix, so that it hides no class.
"""

from .. import ir

PARAMETERS = "void **cubind_a, void *cubind_out, std::ostream &cubind_text"


def _argument(type_: ir.Type, position: int) -> str:
    target, const = (
        (type_.target, type_.const) if isinstance(type_, ir.Reference) else (type_, False)
    )
    if target == ir.STREAM:
        return "cubind_text"
    spelled = ir.spell(target, const=const or target == ir.STRING)
    found = f"cubind_arg<{spelled}>(cubind_a[{position}])"
    return (
        f"static_cast<{spelled}>({found})" if isinstance(type_, ir.Scalar | ir.EnumType) else found
    )


def call(member: ir.Member) -> str:
    """The expression. A constructor's puts the object at `cubind_out`."""
    numbered = enumerate(member.signature.parameters, 1 if member.has_self else 0)
    arguments = [_argument(each.type, position) for position, each in numbered]
    this = f"cubind_arg<{member.owner}{' const' * member.const}>(cubind_a[0])"
    if member.name in (ir.CONSTRUCTOR, ir.COPY):
        callee = f"::new (cubind_out) {member.owner}"
    elif member.callee[0] in "<=>":
        return f" {member.callee} ".join([this] * member.has_self + arguments)
    elif member.has_self:
        callee = f"{this}.{member.callee}"
    else:
        callee = f"{ir.as_scope(member.owner)}::{member.callee}" if member.owner else member.callee
    return f"{callee}({', '.join(arguments)})"


def statement(member: ir.Member) -> str:
    made, result = call(member), member.signature.result
    target = result.target if isinstance(result, ir.Reference) else result
    if member.name == ir.CONSTRUCTOR or isinstance(target, ir.Void) or target == ir.STREAM:
        return f"{made};"
    if target == ir.STRING or result == ir.C_STRING:
        return f"cubind_text << {made};"
    if isinstance(result, ir.Reference):
        return f"cubind_arg<const void *>(cubind_out) = std::addressof({made});"
    return f"::new (cubind_out) auto({made});"

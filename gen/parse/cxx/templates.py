"""Function templates that take any argument, and so outrank an overload that needs a conversion."""

import re
from typing import Any

from clang.cindex import CursorKind

from ... import ir
from .spelling import declaration_of

_CONSTRAINT = re.compile(r"\b(requires|enable_if\w*|decltype|void_t)\b|\w(?<!const) auto\b")
_DEDUCED = re.compile(r"(?:const )?(type-parameter-[\d-]+) ?(\*)? ?&{0,2}(\.\.\.)?")
_OTHER_PARAMETERS = (CursorKind.TEMPLATE_NON_TYPE_PARAMETER, CursorKind.TEMPLATE_TEMPLATE_PARAMETER)


def parameters_of(function: Any) -> list[Any]:
    if function.kind != CursorKind.FUNCTION_TEMPLATE:
        return list(function.get_arguments())
    return [each for each in function.get_children() if each.kind == CursorKind.PARM_DECL]


def is_pack(parameter: Any) -> bool:
    return bool(parameter.type.spelling.endswith("..."))


def deduced(template: Any) -> dict[int, ir.Type]:
    """By position, the parameters that are `T` or `T *`. None if something else may rule it out."""
    children = list(template.get_children())
    types = [each for each in children if each.kind == CursorKind.TEMPLATE_TYPE_PARAMETER]
    own = {each.type.get_canonical().spelling: declaration_of(each) for each in types}
    found, used = dict[int, ir.Type](), set()
    for position, each in enumerate(parameters_of(template)):
        form = _DEDUCED.fullmatch(each.type.get_canonical().spelling)
        if form and (form[1] in own or "auto" in each.type.spelling):
            used.add(form[1])
            name = "" if form[3] else form[1].rpartition("-")[2]  # a pack's types may differ
            found[position] = ir.Deduced(name, is_pointer=bool(form[2]))
    others = [declaration_of(each) for each in children if each.kind in _OTHER_PARAMETERS]
    others += [text for name, text in own.items() if name not in used]
    has_concept = not all(text.startswith(("class", "typename")) for text in own.values())
    is_constrained = has_concept or _CONSTRAINT.search(declaration_of(template))
    return {} if is_constrained or any(" = " not in each for each in others) else found

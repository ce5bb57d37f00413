"""Signatures, in the form that the API record keeps and `api.records.signature` writes out."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from ..model import classes, types
from ..model.functions import Destroy, Function, Parameter, RawFunction
from ..parameters import kinds
from ..syntax import annotations, unparse
from ..syntax.aliases import Names

Signature: TypeAlias = dict[str, Any]

_SELF, _CLS, _STAR = ["self", "", ""], ["cls", "", ""], ["*", "", ""]


def _rows(parameters: Iterable[Parameter], names: Names) -> Iterator[list[str]]:
    starred = False
    for each in parameters:
        if each.keyword_only and not starred:
            starred = True
            yield _STAR
        default = unparse.write(each.default, names) if each.default else ""
        yield [each.name, annotations.takes(each, names), default]


def _function(function: Function | Destroy, names: Names, without: str = "") -> Signature:
    if isinstance(function, Destroy):
        if without:
            return {"parameters": [], "returns": "None"}
        taken = annotations.class_of(function.of, names)
        taken = taken if isinstance(function.of, types.Handle) else f"{taken} | int"
        return {"parameters": [[function.parameter, taken, ""]], "returns": "None"}
    given = [annotations.result(each.made_by, names) for each in function.results]
    returns = f"tuple[{', '.join(given)}]" if len(given) > 1 else "".join(given) or "None"
    parameters = (each for each in function.parameters if each.name != without)
    return {"parameters": list(_rows(parameters, names)), "returns": returns}


def _raw(function: RawFunction, names: Names) -> Signature:
    pairs = zip(function.parameters, function.type.parameters, strict=True)
    rows = [[name, annotations.raw_argument(type_, names), ""] for name, type_ in pairs]
    if rows:
        rows.append(["/", "", ""])
    if function.rest:
        rows.append([f"*{function.rest}", names.hints.member("Any"), ""])
    return {"parameters": rows, "returns": annotations.raw_result(function.type.result, names)}


def _method(rows: Iterable[list[str]], returns: str) -> Signature:
    return {"parameters": [_SELF, *rows], "returns": returns}


def of(subject: object, names: Names) -> Signature:
    match subject:
        case Function() | Destroy():
            return _function(subject, names)
        case RawFunction():
            return _raw(subject, names)
        case classes.Constructor(name="__init__"):
            rows = list(_rows(subject.parameters, names))
            rows += [_STAR] if subject.attributes and _STAR not in rows else []
            for each in subject.attributes:
                taken = annotations.attribute(each.type, names)[0].removesuffix(" | None")
                rows.append([each.name, f"{taken} | None", "None"])
            return _method(rows, "None")
        case classes.Constructor():
            rows = [_CLS, *_rows(subject.parameters, names)]
            return {"parameters": rows, "returns": names.hints.member("Self")}
        case classes.Forward(function=function, receiver=receiver):
            found = _function(function, names, without=receiver)
            return _method(found["parameters"], found["returns"])
        case classes.Getter():
            return _method([], annotations.result(subject.result.made_by, names))
        case classes.Attribute():
            return _method([], annotations.attribute(subject.type, names)[1])
        case classes.Recalled(parameter=parameter):
            return _method([], _recalled(parameter, names))
        case classes.KindClass(attributes=attributes):
            rows = [
                [each.name, f"{annotations.kind_attribute(each, names)[0]} | None", "None"]
                for each in attributes
                if each.settable
            ]
            return _method([_STAR, *rows] if rows else [], "None")
        case classes.KindAttribute(is_question=True):
            return _method([["other", annotations.kind_attribute(subject, names)[0], ""]], "bool")
        case classes.KindAttribute():
            return _method([], annotations.kind_attribute(subject, names)[1])
    raise TypeError(f"{subject} has no signature")


def _recalled(parameter: Parameter, names: Names) -> str:
    """The annotation of the property that tells what a parameter was given."""
    match parameter.kind:
        case kinds.Sequence(element=element):
            each = annotations.union(annotations.accepted(element, names, any_int=False))
            found = [f"tuple[{each}, ...]"]
        case kinds.Enum(type=type_):
            found = annotations.accepted(type_, names, any_int=False)
        case _:
            return annotations.takes(parameter, names)
    return annotations.union([*found, "None"] if parameter.optional else found)

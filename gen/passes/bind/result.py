"""The C function's own result: a status to check, or a value to return."""

from dataclasses import dataclass, replace

from ... import ir
from ...model import results, types
from ...model.expressions import Group, Literal, Logical, Member, Node, Variable
from ...model.functions import Check, Result
from ...spec.roles import Word
from ..findings import Mismatch, Unbindable
from ..handles import creates
from ..roles import inferred
from . import outputs
from .call import Call
from .words import Words


@dataclass(frozen=True)
class Outcome:
    target: str = ""
    check: Check | None = None
    result: Result | None = None
    read_as: types.Type | None = None  # where that is not how C declares it


def _tolerated(call: Call, word: Word) -> tuple[Node, ...]:
    found = call.expression(word, after=True)
    statuses = found.items if isinstance(found, Group) else (found,)
    for each in statuses:
        if isinstance(each, Member) and each.enum != "Status" and each is found:
            raise Mismatch(f"{word.argument} is not a status", word.keys)
    if not statuses or not all(_may_be_failure(call, each) for each in statuses):
        call.fault(f"`{word}` names something that is no failing status", word)
    return statuses


def _may_be_failure(call: Call, status: Node) -> bool:
    match status:
        case Literal(value=value):
            return isinstance(value, int) and value != 0
        case Member(enum="Status", name=name):
            members = call.types.members.items()
            same = (
                c for c, (key, n) in members if (call.types.classes[key], n) == ("Status", name)
            )
            return any(call.source.values[c_name] for c_name in same)
    return not isinstance(status, Member | Logical)


def _status(call: Call) -> Outcome:
    words, target = call.result_words, call.local("status")
    check = Check(undo=tuple(call.undo))
    if word := words.take("explain"):
        check = replace(check, remark=call.expression(word, after=True))
    if (word := words.take("ready")) is None:
        return Outcome(target, check)
    ready = results.Ready(Variable(target))
    return Outcome(
        target, replace(check, tolerated=_tolerated(call, word)), Result("", ready, ready)
    )


def _handle(call: Call, type_: types.Handle, raw: Node) -> Node:
    words, function = call.result_words, call.function
    handle = call.types.handles.of(function.signature.result)
    if handle and handle.destroy and not words.role.keys:
        if creates(call.source, call.types.handles, function) or handle.create == function.name:
            words = Words(inferred("owned"))
        elif "get" not in call.source.words.lower(function.name):
            raise Unbindable("who is to destroy its result is not known")
    words.take("optional")
    return results.Nullable(raw, outputs.wrapped(call, words, type_, raw))


def _value(call: Call) -> Outcome:
    words, declared = call.result_words, call.function.signature.result
    if isinstance(ir.resolve(declared), ir.Void):
        return Outcome()
    type_, stored = call.types.value(declared), call.types.stored(declared)
    read_as: types.Type | None = None
    raw = Variable(call.local("result"))
    if "owned" not in words:
        words.take("value")
    if stored == types.Pointer(types.Char()) and "text" in words and "address" not in words:
        type_, read_as = types.Text(), types.String()
    if isinstance(type_, types.Handle):
        value = _handle(call, type_, raw)
    elif isinstance(type_, types.Text):
        words.take("text")
        value = results.Read(type_, raw)
        if words.take("flag"):
            value = results.Flag(raw)
        elif release := outputs.text_release(call, words):
            value, read_as = results.OwnedText(raw, release), types.Address()
    elif isinstance(type_, types.Address) and not words.take("address"):
        raise Unbindable(f"the role of its result, {ir.spell(declared)}, is not known")
    else:
        value = outputs.read(words, type_, raw)
    return Outcome(raw.name, None, Result("", value, value), read_as)


def is_checked(call: Call) -> bool:
    return call.source.returns_status(call.function) and not call.result_words.take("value")


def bind_result(call: Call) -> Outcome:
    return _status(call) if is_checked(call) else _value(call)

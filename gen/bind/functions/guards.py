"""Where inference and patterns are not to be trusted, a function stays in `raw`."""

import re

from ... import ir
from ...model import results, types
from ...parameters import kinds
from ...parameters.binding import Call, Slot
from ...resolve import likely_lengths
from ...resolve.findings import Unbindable
from ...spec.globs import Globs
from ...spec.roles import RESULT

ENDING = frozenset({"close", "delete", "destroy", "dispose", "free", "release", "unref"})
_SEVERAL = ("many", "multiple", "several", "batch", "handles", "objects")
_COUNT = "(n|nb|num|number|count|cnt|len|length|howmany)"


def _takes_integer(slot: Slot) -> bool:
    match slot.parameter and not slot.parameter.optional and slot.parameter.kind:
        case kinds.Number(type=type_) | kinds.Cell(type=type_):
            return isinstance(type_, types.Integer | types.Char)
    return False


def _takes_text(slot: Slot) -> bool:
    return bool(slot.parameter and isinstance(slot.parameter.kind, kinds.Text))


def _gives_other_than_integer(slot: Slot) -> bool:
    match slot.result and slot.result.made_by:
        case results.Read(type=type_) | results.Content(type=type_):
            return not isinstance(type_, types.Integer | types.Char | types.Address)
    return slot.result is not None


def check_counts(call: Call, counts: Globs) -> None:
    """A pointer beside a count that nothing explains may well be an array."""
    open_ = [slot for slot in call.slots.values() if not slot.words.role.exception]
    guessed = [slot for slot in open_ if slot.single and "owned" not in slot.words]
    for slot in open_ if guessed else ():
        given = _takes_integer(slot) and not slot.supplier
        if not (glob := counts.find(slot.c_name)) or not (given or slot.single):
            continue
        # Beside a count that is itself returned, other numbers are far more likely more counts.
        for other in guessed:
            if other is not slot and (given or _gives_other_than_integer(other)):
                why = f"since names.counts has `{glob}`; a role under [functions] settles it"
                raise Unbindable(f"{slot.c_name} may be the length of {other.c_name}, {why}")


def check_texts(call: Call) -> None:
    """C may read beyond a text's end, or give one that has no NUL at its end."""
    function, roles = call.function, call.roles
    is_seen = any(roles[each].exception for each in call.slots)  # by the spec's author
    texts = [name for name, slot in call.slots.items() if _takes_text(slot)]
    for text, length in () if is_seen else likely_lengths.suspects(function.signature, texts):
        if not roles[text].keys and not roles[length].keys and not call.slots[length].supplier:
            advice = f"`text length({length})` says so, and `text` that it is not"
            if length in texts:
                raise Unbindable(f"{length} may be the end of {text}; `text` says that it is not")
            raise Unbindable(f"{length} may be the length of {text}; {advice}")
    result = function.signature.result
    if likely_lengths.is_text(result) and getattr(ir.resolve(result), "const", False):
        if not roles[RESULT].keys and (
            length := likely_lengths.result_length(call.source, function)
        ):
            advice = "`copied` says so, and `text` that it does not"
            raise Unbindable(f"{length} may tell the length of its result; {advice}")


def check_created(call: Call) -> None:
    """A Create function that takes a count may fill an array."""
    for made in (each for each in call.slots.values() if "owned" in each.words):
        if made.words.role.keys or not (handle := call.types.handles.of(made.target)):
            continue
        split, noun = call.source.stems.lower, call.source.stems.lower(handle.name)[-1]
        plurals = {f"{noun}s", f"{noun}es", f"{noun[:-1]}ies", *_SEVERAL}
        is_plural = not plurals.isdisjoint((*split(made.c_name), *split(call.function.name)))
        things = f"({noun}|handle|object|item|instance|element|batch)(e?s)?"
        for slot in filter(_takes_integer, call.slots.values()):
            name = "".join(split(slot.c_name))
            is_count = re.fullmatch(rf"{_COUNT}(of)?({things})?|{things}{_COUNT}|{noun}s", name)
            if (
                is_plural or is_count or likely_lengths.is_unnamed(slot.c_name)
            ) and not slot.words.role.keys:
                why = "`out owned` says that it is one handle"
                raise Unbindable(f"{slot.c_name} may be the length of {made.c_name}; {why}")


def check_ending(call: Call) -> None:
    """A second function that may destroy an owned handle would let it be destroyed twice."""
    if len(call.slots) != 1 or any(role.exception for role in call.roles.values()):
        return
    handle = call.handle_of(next(iter(call.slots.values())))
    if handle and handle.destroy:
        if ENDING.intersection(call.source.stems.lower(call.function.name)):
            raise Unbindable(f"it may destroy its argument, as {handle.destroy} does")

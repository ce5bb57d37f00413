"""The C function's own result: a status to check, or a value to return."""

from dataclasses import dataclass, replace

from ... import ir
from ...model import results, types
from ...model.expressions import RETURNED, ZERO, Comparison, Node, Unary
from ...model.functions import Check, Result
from ...parameters import output, pointees
from ...parameters.array import PLACES
from ...parameters.binding import Call
from ...parameters.words import Words
from ...resolve.findings import Unbindable
from ...resolve.handles import creates
from ...resolve.roles import inferred
from ...resolve.tables import successes
from . import failure


@dataclass(frozen=True)
class Outcome:
    check: Check | None = None
    result: Result | None = None
    read_as: types.Type | None = None  # where that is not how C declares it
    is_spare: bool = False  # it is returned only if nothing else is


def claim_counter(call: Call) -> None:
    """The pointer that tells the length of the result is no parameter, and no result, in Python."""
    if (slot := pointees.counting_slot(call, call.result_words)) and not slot.supplier:
        slot.started = True
        call.counter(slot)


def _unless_null(call: Call, check: Check | None, value: Node) -> Node:
    """A call that fails by giving NULL never returns None."""
    null = Unary("Not", RETURNED), Comparison(("Eq",), (RETURNED, ZERO))
    is_refused = check and check.failed in (*null, failure.is_null_or_minus_one())
    if is_refused or (failure.never_fails(call) and not isinstance(value, results.Nullable)):
        return value.value if isinstance(value, results.Nullable) else value
    call.result_words.take("optional")
    return value if isinstance(value, results.Nullable) else results.Nullable(RETURNED, value)


def _handle(call: Call, type_: types.Handle) -> Node:
    words, function = call.result_words, call.function
    handle = call.types.handles.of(function.signature.result)
    is_about_failure = words.role.words.keys() <= {"fails", "errno", "explain"}
    if (
        handle
        and handle.destroy
        and (not words.role.keys or (words.role.words and is_about_failure))
    ):
        if creates(call.source, call.types.handles, function) or handle.create == function.name:
            words = Words(inferred("owned"))
        elif "get" not in call.source.stems.lower(function.name):
            raise Unbindable("who is to destroy its result is not known")
    return pointees.wrapped(call, words, type_)


def _pointer(call: Call, check: Check | None) -> Node | None:
    """What a role makes of an address, if any does."""
    words, declared = call.result_words, call.function.signature.result
    if "address" in words and words.any("text", "flag"):
        return None
    if not words.any("text", "copied") and (place := next((p for p in PLACES if p in words), None)):
        if words.take(place) and "address" not in words:
            return _unless_null(call, check, pointees.wrapped(call, words, place))
    is_wide = call.types.text_width(declared) > 1 and getattr(ir.resolve(declared), "const", False)
    is_plain = is_wide or call.types.value(declared) == types.Text()
    is_text = "text" in words or (is_plain and not words.any("copied", "address"))
    if "copied" in words or (is_text and call.types.text_width(declared)):
        value = pointees.copy(call, words, declared, RETURNED, is_text)
        return _unless_null(call, check, value) if isinstance(value, results.Nullable) else value
    return None


def _value(call: Call, check: Check | None) -> tuple[Node, types.Type | None]:
    words, declared = call.result_words, call.function.signature.result
    type_ = call.types.value(declared)
    if "owned" not in words:
        words.take("value")
    if isinstance(type_, types.Handle):
        return _unless_null(call, check, _handle(call, type_)), None
    if not ir.pointee(declared):
        return output.read(words, type_, RETURNED), None
    is_text = type_ == types.Text() or ("text" in words and call.types.text_width(declared) == 1)
    if is_text and words.take("flag"):
        words.take("text")
        return results.Flag(RETURNED), types.String()
    if is_text and not check and not words.any("copied", "owned", "optional", "address"):
        words.take("text")
        return results.Read(types.Text(), RETURNED), types.String()
    if value := _pointer(call, check):
        return value, types.Address()
    if type_ == types.Text():  # which `address` has never changed
        return results.CopiedText(), types.Address()
    if words.take("address"):
        return output.read(words, types.Address(), RETURNED), types.Address()
    raise Unbindable(f"the role of its result, {ir.spell(declared)}, is not known")


def _status(call: Call, check: Check) -> Outcome:
    words = call.result_words
    if "ready" in words and words["ready"] in words.taken:
        ready = results.Ready(Unary("Not", failure.is_no_success(call, check.status)))
        return Outcome(check, Result("", ready))
    field = call.source.status_field if check.status != RETURNED else None
    declared = field.type if field else call.function.signature.result
    if ir.pointee(declared) or call.is_counted:
        return Outcome(check)
    value = results.Read(call.types.value(declared), check.status)
    if "fails" in words:
        return Outcome(check, None if "status" in words else Result("", value))
    has_choice = len(successes(call.source)) > 1
    return Outcome(check, Result("", value) if has_choice else None, is_spare=True)


def bind_result(call: Call) -> Outcome:
    check, declared = failure.find_check(call), call.function.signature.result
    if check and ir.pointee(declared) and not (check.is_status and check.failed == RETURNED):
        check = replace(check, null_is_zero=True)
    if check and check.is_status:
        return _status(call, check)
    if isinstance(ir.resolve(declared), ir.Void):
        return Outcome(check)
    is_number = call.result_words.argument("errno") and "fails" not in call.result_words
    if call.is_counted or (is_number and check and check.errno == RETURNED):
        return Outcome(check)
    value, read_as = _value(call, check)
    return Outcome(check, Result("", value), read_as)

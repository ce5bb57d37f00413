"""What a pointer that C gives is read as: an object, text, or a copy of what is there."""

from dataclasses import replace

from .. import ir
from ..model import results, types
from ..model.arguments import Place
from ..model.expressions import Node
from ..resolve.findings import Mismatch
from .binding import Call, Slot
from .words import Words


def parent_of(call: Call, words: Words) -> Node | None:
    if "within" not in words:
        return None
    parent = call.expression(words["within"], after=True)
    return parent if call.may_be(parent, types.Handle) and words.take("within") else None


def _release(call: Call, words: Words, of: types.Handle | Place) -> str:
    """The C function that ends an owned output."""
    handles, own = call.types.handles.by_name.values(), call.types.handles.by_type.get(of)
    usual = own.destroy if own else ""
    word = words["owned"]
    function = call.source.releaser(word.argument or usual)
    if function is None:
        noun = of.name if isinstance(of, types.Handle) else f"block of {of} memory"
        raise Mismatch(f"no function is known to destroy a {noun}")
    if not isinstance(of, types.Handle) and any(h.destroy == function.name for h in handles):
        raise Mismatch(f"{function.name} destroys a handle, and not memory")
    if (
        len(function.signature.parameters) != 1
        and call.types.handles.owner_position(function) is None
    ):
        if not isinstance(of, types.Handle) or function.name == usual:
            raise Mismatch("a function that destroys must have one parameter")
        call.fault(f"{function.name} cannot destroy, since it has not one parameter", word)
        return usual
    return function.name


def _owner(call: Call, release: str, parent: Node | None) -> Node | None:
    """The argument that the function which destroys an output takes too, if it takes one."""
    handles, function = call.types.handles, call.source.function(release)
    if not function or (position := handles.owner_position(function)) is None:
        return None
    wanted = handles.of(function.signature.parameters[position].type)
    given = [
        s.variable
        for s in call.slots.values()
        if call.handle_of(s) == wanted and "optional" not in s.words
    ]
    if parent in given or (len(given) == 1 and parent is None):
        return parent or given[0]
    raise Mismatch(f"{release} needs the {wanted and wanted.name} that an output is `within`")


def wrapped(call: Call, words: Words, of: types.Handle | Place) -> results.Wrapped:
    """The object for a handle or an allocation that the call has given."""
    found = results.Wrapped(of, parent=parent_of(call, words))
    if words.take("owned") and (release := _release(call, words, of)):
        call.releases.add(release)
        found = replace(found, release=release, reused=bool(words.take("reused")))
        if owner := _owner(call, release, found.parent):
            found = replace(found, parent=owner, with_parent=True)
    if (handle := call.types.handles.by_type.get(of)) and handle.spec.host and found.release:
        on_host = call.function in map(call.source.function, handle.spec.host)
        found = replace(found, on_device=not on_host)
    if not isinstance(of, types.Handle) and (word := words.take("bytes")):
        found = replace(found, nbytes=call.expression(word, after=True))
    if of == "device" and found.release and "queued" in words:
        stream = call.expression(words["queued"], after=True)
        if getattr(call.held_by(stream), "is_stream", False) and words.take("queued"):
            found = replace(found, stream=stream)
    return found


def copy_release(call: Call, words: Words) -> str:
    """The C function that frees what has been copied, if the role names one that can."""
    if not words.argument("owned") or (word := words.take("owned")) is None:
        return ""
    what = "a copy's source" if "copied" in words else "text"
    if (function := call.source.releaser(word.argument)) is None:
        call.fault(f"no function is called {word.argument}", word)
    elif [bool(ir.pointee(each.type)) for each in function.signature.parameters] != [True]:
        call.fault(f"{word.argument} cannot free {what}, since it takes not just a pointer", word)
    else:
        call.releases.add(function.name)
        return function.name
    return ""


def counting_slot(call: Call, words: Words) -> Slot | None:
    """The pointer through which C tells the count that `copied` names."""
    slot = call.slots.get(words.argument("copied"))
    return slot if slot and ir.pointee(slot.type) and not call.handle_of(slot) else None


def _count(call: Call, words: Words) -> Node | None:
    if slot := counting_slot(call, words):
        return call.counter(slot)
    return call.expression(words["copied"], after=True) if words.argument("copied") else None


def copy(call: Call, words: Words, pointer: ir.Type, raw: Node, is_text: bool) -> Node:
    """For the roles `text` and `copied`. `raw` is the address."""
    count, width = _count(call, words), call.types.text_width(pointer)
    target, is_optional = ir.pointee(pointer) or ir.Void(), bool(words.take("optional"))
    words.take("copied")
    value: Node
    if width and is_text:
        words.take("text")
        value = results.CopiedText(width, count)
    elif count and width == 1 and "as" not in words and _is_bytes(call, words, target):
        value = results.Copied(None, count)
    else:
        word = words.take("as")
        element = call.types.value(call.types.named(word.argument) if word else target)
        if (inner := call.types.text_width(target)) and not word and words.take("text"):
            element = types.Text(inner, optional=True)
        _check_whole(call, target, words)
        value, is_optional = results.Copied(element, count), is_optional or not count
    if release := copy_release(call, words):
        value = results.Freed(release, value)
    return results.Nullable(raw, value) if is_optional else value


def _is_bytes(call: Call, words: Words, target: ir.Type) -> bool:
    """An output parameter gives `unsigned char` as a list, as it always has, unless it is freed."""
    is_result = words is call.result_words
    return (
        isinstance(call.types.stored(target), types.Char | types.Void)
        or is_result
        or "owned" in words
    )


def _check_whole(call: Call, target: ir.Type, words: Words) -> None:
    if isinstance(record := ir.resolve(target), ir.RecordType) and not words.argument("copied"):
        for field in call.source.header.records[record.key].fields[-1:]:
            if isinstance(field.type, ir.Array) and field.type.length is None:
                raise Mismatch(f"a copy of {ir.spell(target)} would lack its {field.name}")

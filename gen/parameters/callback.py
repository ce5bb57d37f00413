"""Python functions as arguments, and the roles of their own parameters."""

from dataclasses import dataclass, replace

from .. import ir
from ..identifiers import is_name
from ..model import types
from ..model.arguments import Converted, Kind
from ..model.expressions import NONE, Literal, Node, Variable, first
from ..model.functions import Parameter
from ..resolve import likely_lengths
from ..resolve.expression_types import constant
from ..resolve.findings import Mismatch, Unbindable
from ..resolve.scope import Resolver
from ..spec.roles import RESULT
from ..syntax import annotations, type_codes
from ..syntax.aliases import Names
from ..syntax.unparse import literal
from .binding import Call, Slot, binder
from .help import Help
from .number import Enum, Number
from .row import Row
from .words import Words


@dataclass(frozen=True)
class CallbackArray(Node):
    """What a callback gets for a pointer that has a length. With no `element`, it is bytes."""

    position: int
    parameters: tuple[str, ...]  # of the callback, which `length` may use
    length: Node
    element: types.Type | None
    text_width: int = 0
    read: bool = True
    written: bool = False
    optional: bool = False

    def entry(self, row: Row) -> str:
        length = f"lambda {', '.join(self.parameters) or '*_'}: {row.expression(self.length)}"
        return row.make(
            "call.CallbackArray",
            self.position,
            literal(length),
            self.element and row.codec(self.element),
            text_width=self.text_width,
            read=not self.read and "False",
            written=self.written,
            optional=self.optional,
        )

    def annotation(self, names: Names) -> str:
        if self.element is None:
            found = "memoryview" if self.written else "str" if self.text_width else "bytes"
        else:
            cls = names.hints.member("MutableSequence") if self.written else "list"
            found = f"{cls}[{annotations.gives(self.element, names)}]"
        return f"{found} | None" if self.optional else found


@dataclass(frozen=True)
class Callback(Kind):
    type: types.Signature
    data: Node | None = None
    pinned: bool = False  # nothing else keeps it alive
    once: Node | None = None
    arrays: tuple[CallbackArray, ...] = ()
    hidden: tuple[int, ...] = ()  # the positions of their lengths
    constants: tuple[int, ...] = ()  # that the header has for a pointer of this type
    failed: Node | None = None  # what C gets if it raises, unless that is zero

    def entry(self, row: Row) -> str:
        keys = "data", "pinned", "once", "hidden", "constants", "failed"
        given = row.names.codec, literal(type_codes.callback_code(self.type))
        arrays = (each.entry(row) for each in self.arrays)
        return row.make(
            "call.Callback", *given, *arrays, **{key: getattr(self, key) for key in keys}
        )

    def annotation(self, names: Names) -> list[str]:
        given = dict(enumerate(annotations.gives(each, names) for each in self.type.parameters))
        given |= {each.position: each.annotation(names) for each in self.arrays}
        shown = ", ".join(each for position, each in given.items() if position not in self.hidden)
        returned = annotations.union(annotations.accepted(self.type.result, names))
        function = f"{names.hints.member('Callable')}[[{shown}], {returned}]"
        return [function, "int"] if self.constants else [function]

    def help(self, text: Help) -> str:
        if not self.pinned and not text.is_kept:
            return "a function, which is used only during this call."
        return "a function. It is kept alive for as long as the library may call it."


@dataclass(frozen=True)
class UserData(Kind):
    """Any object, for a callback to get back. C gets the callback's token in its place."""

    callback_name: str

    kept = "given"

    def entry(self, row: Row) -> str:
        return row.make("call.UserData", literal(self.callback_name))

    def annotation(self, names: Names) -> list[str]:
        return ["object"]

    def help(self, text: Help) -> str:
        return f"any object, which {self.callback_name} gets back."


_NUMBER = types.Opaque(may_be_data=False)


def _names(call: Call, type_: ir.Type, c_name: str) -> list[str]:
    """What [callbacks] may call it."""
    function = call.function.name
    names = [f"{each}.{c_name}" for each in (function, call.source.plain.get(function, function))]
    for each in (type_, ir.pointee(type_)):
        while isinstance(each, ir.Alias):
            names.append(each.name)
            each = call.source.header.typedefs[each.name].type
    return names


def _constants(call: Call, signature: ir.Signature) -> tuple[int, ...]:
    header, wanted, found = call.source.header, ir.plain(ir.Pointer(signature)), []
    for each in (each for each in header.constants.values() if each.type_name):
        typedef = header.typedefs.get(each.type_name)
        if each.type_name == ir.ANY_FUNCTION or (typedef and ir.plain(typedef.type) == wanted):
            found.append(each.value)
    return tuple(value for value in dict.fromkeys(found) if isinstance(value, int))


def _is_count(type_: types.Type) -> bool:
    return isinstance(type_.target if isinstance(type_, types.Pointer) else type_, types.Integer)


class _Builder:
    def __init__(self, call: Call, type_: ir.Type, c_name: str) -> None:
        declared = ir.resolve(ir.pointee(type_) or type_)
        if not isinstance(declared, ir.Signature):
            raise Mismatch(f"{c_name} is not a pointer to a function")
        self.call, self.declared, names = call, declared, _names(call, type_, c_name)
        self.words = {
            name: Words(call.scope.roles.of_callback(names, name))
            for name in (*declared.names, RESULT)
        }
        call.inner_words += ((words, f"{name} of {c_name}") for name, words in self.words.items())
        self.variables: list[str] = []
        self.used: set[str] = set()
        self.cells: set[int] = set()  # lengths that the callback may change

    def meaning(self, name: str) -> Node | None:
        """The callback's own parameters come before those of the function that takes it."""
        if name not in self.declared.names:
            return self.call.resolver.local(name)
        variable = Variable(self.variables[self.declared.names.index(name)])
        if "inout" in self.words[name] and "length" not in self.words[name]:
            self.cells.add(self.declared.names.index(name))
            return first(variable)
        self.used.add(name)
        return variable

    def expression(self, words: Words, name: str, with_parameters: bool = True) -> Node:
        if with_parameters and not self.variables:
            hints = (each.strip("_") for each in self.declared.names)
            self.variables = [self.call.local(each if is_name(each) else "arg") for each in hints]
        scope = self.call.scope
        resolver = Resolver(scope, self.meaning) if with_parameters else Resolver(scope)
        node = resolver(words[name].argument, words[name].keys)
        self.call.resolver.faults += resolver.faults
        self.call.resolver.called |= resolver.called
        words.take(name)
        return node

    def element(self, words: Words, target: ir.Type) -> types.Type | None:
        known = self.call.types
        if word := words.take("as"):
            return known.handle_or_value(known.named(word.argument))
        if known.text_width(ir.Pointer(target)) == 1:
            return None
        is_text = known.stored(target) in (types.String(), types.Pointer(types.Char()))
        if is_text or (known.text_width(target) and "text" in words):
            words.take("text")
            return types.Text(known.text_width(target), optional=True)
        return known.value(target)

    def array(self, position: int, words: Words, pointer: ir.Pointer) -> CallbackArray:
        direction = word.name if (word := words.take("inout", "out", "in")) else "in"
        if pointer.const and direction != "in":
            raise Mismatch("a callback cannot write through a pointer to const", words.role.keys)
        length = self.expression(words, "length") if "length" in words else Literal(1)
        width = self.call.types.text_width(pointer) if direction == "in" else 0
        width = width if width and words.take("text") else 0
        return CallbackArray(
            position,
            (),
            length,
            None if width else self.element(words, pointer.target),
            width,
            read=direction != "out",
            written=direction != "in",
            optional=bool(words.take("optional")),
        )

    def single(self, words: Words, declared: ir.Type, usual: types.Type) -> types.Type:
        known, target = self.call.types, ir.pointee(declared)
        if word := words.take("as"):
            named = known.named(word.argument)
            found = known.handle_or_value(named) if target else known.value(named)
            if target and not isinstance(found, types.Handle | types.Address):
                return types.Pointer(found)
            if types.stored(known.stored(declared)) != types.stored(found) and not target:
                raise Mismatch(f"{word.argument} is another kind of number", word.keys)
            return found
        if target and words.take("address"):
            return _NUMBER
        if (width := known.text_width(declared)) and (words.take("text") or usual == types.Text()):
            return types.Text(width, optional=bool(words.take("optional")))
        if isinstance(usual, types.Reference) and words.take("out", "inout"):
            return usual
        if target and self.call.source.is_complete(target) and words.take("in"):
            return types.Pointer(known.value(target))
        words.take("value")
        return usual

    def check_lengths(self, usual: types.Signature) -> None:
        """With no role, an array would come as one record, and counted text as an address."""
        declared = self.declared
        given = dict(zip(declared.names, usual.parameters, strict=True))
        arrays = [
            (name, length)
            for name, length in likely_lengths.text_lengths(declared, likely_lengths.is_data)
            if isinstance(given[name], types.Pointer | types.Reference)
            and not likely_lengths.is_unnamed(length)
        ]
        texts = likely_lengths.text_lengths(declared, lambda each: ir.resolve(each) == ir.C_STRING)
        for name, length in (*arrays, *texts):
            if not self.words[name].role.keys:
                why = f"{length} may be the length of its callback's {name}"
                raise Unbindable(f"{why}; a role under [callbacks] settles it")

    def build(self) -> Callback:
        usual, names = self.call.types.callback(self.declared), self.declared.names
        parameters, arrays = list(usual.parameters), []
        self.check_lengths(usual)
        for position, each in enumerate(self.declared.parameters):
            words, pointer = self.words[names[position]], ir.resolve(each.type)
            is_cell = words.any("out", "inout") and not isinstance(
                parameters[position], types.Reference
            )
            if isinstance(pointer, ir.Pointer) and ("length" in words or is_cell):
                arrays.append(self.array(position, words, pointer))
                parameters[position] = _NUMBER
            else:
                parameters[position] = self.single(words, each.type, parameters[position])
        for position in (i for i, name in enumerate(names) if name in self.used):
            if isinstance(parameters[position], types.Opaque):
                why = f"a length cannot use {names[position]}, which is a pointer; `in` reads one"
                raise Mismatch(why, next(w.role.keys for w in self.words.values() if w.role.keys))
        arrays.sort(key=lambda each: each.position not in self.cells)
        hidden = [
            position
            for position, name in enumerate(names)
            if name in self.used
            and "value" not in self.words[name]
            and _is_count(parameters[position])
        ]
        return Callback(
            types.Signature(usual.result, tuple(parameters)),
            arrays=tuple(replace(each, parameters=tuple(self.variables)) for each in arrays),
            hidden=tuple(hidden),
            constants=_constants(self.call, self.declared),
            failed=self.failed(usual.result),
        )

    def failed(self, result: types.Type) -> Node | None:
        words = self.words[RESULT]
        if "fails" not in words or not isinstance(result, types.Integer | types.Enum | types.Real):
            return None
        value = self.expression(words, "fails", with_parameters=False)
        kind = Enum(result) if isinstance(result, types.Enum) else Number(result)
        if kind.refuses(constant(value), False):
            raise Mismatch(f"the callback cannot return {words['fails'].argument}", words.role.keys)
        return value


def of_type(call: Call, type_: ir.Type, c_name: str) -> Callback:
    return _Builder(call, type_, c_name).build()


@binder("callback once transient")
def callback(call: Call, slot: Slot) -> None:
    kind, words = of_type(call, slot.type, slot.c_name), slot.words
    data = call.slot(words.argument("callback")) if words.argument("callback") else None
    if data and types.Opaque(may_be_data=True) not in kind.type.parameters:
        raise Mismatch(f"{slot.c_name} takes no user data")
    for name in ("callback", "optional"):
        words.take(name)
    pinned = "keep" not in words and not words.take("transient")
    once = words.take("once") if pinned and data else None
    kind = replace(kind, data=data.variable if data else None, pinned=pinned)
    kind = replace(kind, once=call.expression(once) if once else None)
    slot.takes(kind)
    if data:
        data.parameter = Parameter(data.name, UserData(slot.name), default=NONE)
        data.argument = Converted(data.parameter.kind)
        data.words.take("optional")

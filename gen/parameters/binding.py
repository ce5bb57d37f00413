"""One Pythonic function while its parameters are being bound."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .. import ir
from ..identifiers import RESERVED, escaped, is_name
from ..model import types
from ..model.arguments import Converted, Kind, Output
from ..model.expressions import (
    ERRNO,
    MADE,
    NONE,
    RETURNED,
    Literal,
    Member,
    Node,
    Property,
    Variable,
)
from ..model.functions import Parameter, Result
from ..model.library import Ending
from ..resolve.by_value import size_of
from ..resolve.expression_types import Inferred, WrongType, constant, type_of
from ..resolve.findings import Fault, Mismatch, Unbindable
from ..resolve.handles import HandleType
from ..resolve.scope import Resolver, Scope, parts
from ..spec.lines import Keys
from ..spec.roles import REST, RESULT, Role, Word
from .volatile import is_volatile
from .words import Words

# The words whose expression is a number of bytes or elements.
_COUNTS = frozenset({"aligned", "atleast", "bytes", "holds", "length", "unit", "workspace"})


@dataclass
class Slot:
    """A C parameter, and what has been decided about it."""

    c_name: str
    name: str
    type: ir.Type
    is_array: bool
    words: Words
    length: int | None = None  # that its declaration gives an array
    supplier: Slot | None = None  # the parameter whose role supplies this one
    started: bool = False
    argument: Node | None = None
    supplied: Node | None = None  # its value, if the caller gives none and it is no output
    options: dict[str, Any] = field(default_factory=dict)  # the further fields of its `Entry`
    value: Node | None = None  # what the C name means in an expression
    late: bool = False  # that value is there only after the call
    holds: types.Type | None = None  # the class of that value, if it is a handle or a record
    snapshot: Node | None = None  # what a property remembers
    parameter: Parameter | None = None
    result: Result | None = None
    carries: bool = False  # it is a record or a handle that holds arrays
    is_owned: bool = False  # it is an output that has to be destroyed or freed
    single: bool = False  # a pointer that is taken to point at one value

    @property
    def variable(self) -> Variable:
        return Variable(self.name)

    @property
    def converted(self) -> Variable:
        """Its C side. That of a record or a sequence takes the place of what the caller gave."""
        is_replaced = isinstance(self.argument, Converted) and self.argument.kind.replaces
        return self.variable if is_replaced else Variable(f"_{self.name}")

    @property
    def target(self) -> ir.Type:
        return ir.pointee(self.type) or ir.Void()

    @property
    def can_hold_address(self) -> bool:
        match ir.resolve(self.type):
            case ir.Pointer() | ir.Blob() | ir.Scalar(kind="int" | "uint", size=8):
                return True
        return False

    def takes(self, kind: Kind) -> None:
        """Make it a parameter in Python. It is for the kind to say what None means."""
        self.parameter = Parameter(self.name, kind, "optional" in self.words)
        self.argument = Converted(kind)
        self.value = self.value or self.variable

    def converts(self, kind: Kind) -> None:
        """As `takes`, but None is NULL if it is optional."""
        self.takes(kind)
        # NULL would go in another register than a real number does.
        optional = kind.python_type is not float and bool(self.words.take("optional"))
        self.argument = Converted(kind, optional)

    def gives(self, value: Node) -> None:
        self.result = Result(self.name, value)


@dataclass
class Call:
    scope: Scope
    function: ir.Function
    roles: Mapping[str, Role]
    binder: Binder
    supplied_kind: Callable[[Call, Slot], Kind]
    checks: list[Node] = field(default_factory=list)
    effects: list[Node] = field(default_factory=list)
    ending: Ending | None = None
    releases: set[str] = field(default_factory=set)  # C functions that end what it gives
    tables: set[str] = field(default_factory=set)  # of attributes
    properties: list[tuple[types.Type, str, Keys]] = field(default_factory=list)  # that it reads

    def __post_init__(self) -> None:
        self.types, self.source = self.scope.types, self.scope.types.source
        self.variables = {*RESERVED, RETURNED.name, ERRNO.name, MADE.name}
        self.slots: dict[str, Slot] = {}
        signature = self.function.signature
        wanted = {c_name: self._python_name(c_name) for c_name in signature.names}
        # Of two that want one name, it goes to the one that is spelled so in C.
        in_turn = sorted(wanted, key=lambda c_name: escaped(wanted[c_name]) != c_name)
        names = {c_name: self.local(wanted[c_name]) for c_name in in_turn}
        for c_name, each in zip(signature.names, signature.parameters, strict=True):
            name, words = names[c_name], Words(self.roles[c_name])
            self.slots[c_name] = Slot(c_name, name, each.type, each.array, words, each.length)
        if (rest := self.roles.get(REST)) and rest.words:
            name = self.local(self._python_name(REST) if "name" in rest.words else "value")
            self.slots[REST] = Slot(REST, name, ir.Void(), False, Words(rest))
        self.result_words = Words(self.roles[RESULT])
        self.inner_words: list[tuple[Words, str]] = []  # of callbacks' parameters, and where
        self.switches: dict[str, Parameter] = {}  # keyword arguments that C does not get
        self.is_counted = False  # its result is the count of an output
        self.capacities: set[str] = (
            set()
        )  # parameters that go in as a capacity and come back as a count
        self.reads_errno = False
        self.is_volatile = False  # a check may fail that has passed for such arguments
        self.resolver = Resolver(self.scope, self._meaning)
        self._asking: tuple[Word, bool] = Word(""), False

    def _python_name(self, c_name: str) -> str:
        source = self.source
        if word := self.roles[c_name].words.get("name"):
            return source.identifier(word.argument, *word.keys)
        if name := source.spec.parameters.get(c_name, ""):
            return source.identifier(name, "parameters", c_name)
        words, marks = source.words.split(c_name), source.spec.names.marks
        if len(words) > 1 and words[0] in marks:
            del words[0]
        if len(words) > 1 and f"_{words[-1]}" in marks:
            del words[-1]
        name = "_".join(words).lower()
        return name if is_name(name) else "arg"

    def fault(self, text: str, word: Word) -> None:
        self.resolver.faults.append(Fault(f"{self.function.name}: {text}", word.keys))

    def slot(self, c_name: str, keys: Keys = ()) -> Slot:
        if c_name not in self.slots:
            raise Mismatch(f"it has no parameter {c_name}", keys)
        return self.slots[c_name]

    def handle_of(self, slot: Slot) -> HandleType | None:
        return self.types.handles.of(slot.type)

    def bind(self, slot: Slot) -> None:
        slot = slot.supplier or slot
        if not slot.started:
            slot.started = True
            try:
                self.binder(self, slot)
            except Unbindable as reason:
                reason.keys = reason.keys or slot.words.role.keys
                raise

    @property
    def is_status(self) -> bool:
        """Whether the C function's result is one of the library's statuses."""
        words = self.result_words
        if "status" in words and not self.source.returns_status(self.function):
            return isinstance(
                self.types.stored(self.function.signature.result), types.Integer | types.Enum
            )
        return self.source.returns_status(self.function) and "value" not in words

    # Variables

    def read_errno(self) -> Node:
        self.reads_errno = True
        return ERRNO

    def _outcome(self, name: str) -> Node | None:
        """`result` or `errno`. With an underscore after it, no parameter hides it."""
        is_void = isinstance(ir.resolve(self.function.signature.result), ir.Void)
        if not self._asking[1] or name in self.source.spec.expressions:
            return None
        if name in ("result", "result_") and not is_void:
            return RETURNED
        return self.read_errno() if name in ("errno", "errno_") else None

    def local(self, name: str) -> str:
        name = escaped(name, self.variables)
        self.variables.add(name)
        return name

    # Expressions

    def expression(self, word: Word, text: str = "", after: bool = False) -> Node:
        """A word's argument, or that part of it. Only `after` the call may it use outputs."""
        outer, self._asking = self._asking, (word, after)
        try:
            node = self.resolver(text or word.argument, word.keys)
        finally:
            self._asking = outer
        self.is_volatile |= not after and is_volatile(node, word.name, self._kind_of)
        for each in (each for each in parts(node) if isinstance(each, Property)):
            if owner := self.held_by(each.owner):
                self.properties.append((owner, each.name, word.keys))
        try:
            self._check_type(word, node)
        except WrongType as reason:
            self.fault(f"`{word}` would fail, since {reason}", word)
        return node

    def on_demand(self, word: Word) -> tuple[Node, bool]:
        """An expression that the usual call does not evaluate, and whether it is volatile."""
        before, self.is_volatile = self.is_volatile, False
        try:
            return self.expression(word), self.is_volatile
        finally:
            self.is_volatile = before

    def _type_of_parameter(self, node: Node) -> Inferred:
        for slot in self.slots.values():
            if slot.value is node and slot.parameter and not slot.parameter.optional:
                return slot.parameter.kind.python_type
        return None

    def _check_type(self, word: Word, node: Node) -> None:
        inferred = type_of(node, self._type_of_parameter)
        if word.name == "element" and inferred in (int, float, tuple):
            raise WrongType("it is no name of an element type")
        if word.name in _COUNTS and inferred not in (int, None):
            raise WrongType("it is no integer" + ("; `//` gives one" if inferred is float else ""))
        match constant(node):
            case Literal(value=int(count)) if word.name in _COUNTS:
                if count < (1 if word.name in ("aligned", "unit") else 0):
                    raise WrongType("it is too small")

    def _kind_of(self, node: Node) -> Kind | None:
        given = (slot.parameter for slot in self.slots.values() if slot.variable == node)
        return next((each.kind for each in given if each), None)

    def held_by(self, node: Node) -> types.Type | None:
        """The class of an expression that is just a parameter's name."""
        return next((slot.holds for slot in self.slots.values() if slot.value is node), None)

    def may_be(self, node: Node, *classes: type[types.Type]) -> bool:
        """False if an expression is known to be of none of these classes."""
        if any(slot.value is node for slot in self.slots.values()):
            return isinstance(self.held_by(node), classes)
        return not isinstance(node, Literal | Member)

    def _meaning(self, c_name: str) -> Node | None:
        if switch := self.switches.get(c_name):
            return Variable(switch.name)
        if (slot := self.slots.get(c_name)) is None:
            return self._outcome(c_name)
        word, after = self._asking
        self.bind(slot)
        if not slot.value:
            raise Mismatch(f"{c_name} has no value that an expression could use")
        if slot.late and not after:
            self.fault(f"`{word}` is needed before the call, but {c_name} is an output", word)
        return slot.value

    # Parameters that Python does not have

    def supply(self, slot: Slot, value: Node) -> None:
        slot.supplied = value
        slot.value = value if isinstance(constant(value), Literal | Member) else slot.variable
        slot.argument = Converted(self.supplied_kind(self, slot))

    def counter(self, slot: Slot) -> Node:
        """Storage in which C tells a count. Returns what reads it."""
        if not slot.argument:
            slot.argument = Output(self.element(slot))
            slot.value, slot.late = slot.variable, True
            slot.words.take("out")
        assert slot.value is not None
        return slot.value

    def element(self, slot: Slot) -> types.Type:
        """What a pointer points at."""
        if place := slot.words.take("device", "memory"):
            return types.DevicePointer() if place.name == "device" else types.AnyPointer()
        if slot.words.take("text"):
            return types.Text()
        if (target := ir.pointee(slot.type)) is None:
            raise Mismatch(f"{slot.c_name} is not a pointer")
        word = slot.words.take("as")
        return self.types.value(self.types.named(word.argument) if word else target)


def check_element_size(call: Call, slot: Slot, use: str) -> None:
    """`as` must not make an element smaller than C is declared to find it."""
    word = slot.words.role.words.get("as")
    if word and word in slot.words.taken and call.source.is_complete(slot.target):
        sizes = [size_of(call.source, t) for t in (call.types.named(word.argument), slot.target)]
        if sizes[0] < sizes[1]:
            call.fault(f"C {use} {sizes[1]} bytes, but {word.argument} has {sizes[0]}", word)


def has_ability(call: Call, slot: Slot, key: str) -> bool:
    """Whether it is a handle with that key of [handles], or with a base that may stand for it."""
    call.bind(slot)
    if (handle := call.types.handles.by_type.get(slot.holds)) is None:
        return False
    foreign = handle.name in call.types.imported
    return bool(getattr(handle.spec, key) or handle.spec.base or foreign)


Binder = Callable[[Call, Slot], None]
ALLOWED_WORDS: dict[Binder, str] = {}


def binder(words: str) -> Callable[[Binder], Binder]:
    """Declares the words that may stand in its role. One that it then does not take is reported."""

    def declare(function: Binder) -> Binder:
        ALLOWED_WORDS[function] = words
        return function

    return declare


def refuses_numbers(value: Node, optional: bool) -> bool:
    """`Kind.refuses`, for a kind that takes an object."""
    if value == NONE:
        return not optional
    return isinstance(value, Literal) and isinstance(value.value, int | float)

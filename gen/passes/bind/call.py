"""One Pythonic function while its parameters are being bound."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from ... import ir
from ...model import kinds, results, types
from ...model.expressions import (
    FunctionCall,
    HelperCall,
    Literal,
    Member,
    Node,
    Property,
    Variable,
    first,
)
from ...model.functions import Parameter, Result, Step
from ...model.library import Ending
from ...spec.lines import Keys
from ...spec.roles import REST, RESULT, Role, Word
from ...words import RESERVED, escaped, is_name
from ..expressions import Resolver, Scope, operands, parts
from ..findings import Fault, Mismatch, Unbindable
from ..handles import HandleType
from ..sorts import Sort, WrongSort, constant, sort_of
from .words import Words

# The words whose expression is a number of bytes or elements.
_COUNTS = frozenset({"aligned", "atleast", "bytes", "holds", "length", "unit"})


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
    measuring: Node | None = None  # the argument of the call that only measures
    value: Node | None = None  # what the C name means in an expression
    late: bool = False  # that value is there only after the call
    holds: types.Type | None = None  # the class of that value, if it is a handle or a record
    snapshot: Node | None = None  # what a property remembers
    parameter: Parameter | None = None
    result: Result | None = None
    carried: Node | None = None  # a record or a handle that holds arrays
    single: bool = False  # a pointer that is taken to point at one value

    @property
    def variable(self) -> Variable:
        return Variable(self.name)

    @property
    def target(self) -> ir.Type:
        return ir.pointee(self.type) or ir.Void()

    @property
    def can_hold_address(self) -> bool:
        match ir.resolve(self.type):
            case ir.Pointer() | ir.Blob() | ir.Scalar(kind="int" | "uint", size=8):
                return True
        return False

    def takes(self, kind: kinds.Kind) -> None:
        """Make it a parameter in Python."""
        self.parameter = Parameter(self.name, kind, "optional" in self.words)
        self.value = self.value or self.variable

    def converts(self, kind: kinds.Kind) -> None:
        """Make it a parameter whose conversion is the argument, which may be NULL if optional."""
        self.takes(kind)
        # NULL would go in another register than a real number does.
        is_real = isinstance(kind, kinds.Number) and isinstance(kind.type, types.Real)
        optional = not is_real and bool(self.words.take("optional"))
        self.argument = kinds.Converted(kind, self.variable, self.name, optional)

    def gives(self, value: Node) -> None:
        self.result = Result(self.name, value, value)


@dataclass
class Call:
    scope: Scope
    function: ir.Function
    roles: Mapping[str, Role]
    binder: Callable[[Call, Slot], None]
    before: list[Step] = field(default_factory=list)
    between: list[Step] = field(default_factory=list)  # after the call that only measures
    then: list[Step] = field(default_factory=list)  # after the call, even if it has failed
    after: list[Step] = field(default_factory=list)
    undo: list[Node] = field(default_factory=list)  # if it fails
    closed: list[Node] = field(default_factory=list)  # if it fails, and has given them anyway
    ending: Ending | None = None
    releases: set[str] = field(default_factory=set)  # C functions that end what it gives
    tables: set[str] = field(default_factory=set)  # of attributes
    properties: list[tuple[types.Type, str, Keys]] = field(default_factory=list)  # that it reads

    def __post_init__(self) -> None:
        self.types, self.source = self.scope.types, self.scope.types.source
        self.variables = set(RESERVED)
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
        self.rooms: set[str] = set()  # parameters that go in as a room and come back as a count
        self.result_object: Variable | None = None  # if a role makes the result a holder
        self.errno: Node | None = None
        self.resolver = Resolver(self.scope, self._meaning)
        self._computed: dict[str, Node] = {}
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

    @cached_property
    def result(self) -> Variable:
        """What the C function has returned."""
        is_record = isinstance(ir.resolve(self.function.signature.result), ir.RecordType)
        return Variable(self.local("status" if self.is_status and not is_record else "result"))

    def read_errno(self) -> Node:
        if self.errno is None:
            self.errno = Variable(name := self.local("errno"))
            self.then.insert(0, Step(results.Errno(), name))
        return self.errno

    def _outcome(self, name: str) -> Node | None:
        """`result` or `errno`. With an underscore after it, no parameter hides it."""
        is_void = isinstance(ir.resolve(self.function.signature.result), ir.Void)
        if not self._asking[1] or name in self.source.spec.expressions:
            return None
        if name in ("result", "result_") and not is_void:
            return self.result
        return self.read_errno() if name in ("errno", "errno_") else None

    def local(self, name: str) -> str:
        name = escaped(name, self.variables)
        self.variables.add(name)
        return name

    def assign(self, hint: str, value: Node, steps: list[Step] | None = None) -> Variable:
        name = self.local(hint)
        (self.before if steps is None else steps).append(Step(value, name))
        return Variable(name)

    def hold(self, slot: Slot, value: Node | None = None, steps: list[Step] | None = None) -> Node:
        """Keep the C side of a parameter in a variable: `value`, or else its argument so far."""
        value = value or slot.argument
        assert value is not None
        if not isinstance(value, Variable):
            value = self.assign(f"c_{slot.name.rstrip('_')}", value, steps)
        slot.argument = value
        return value

    def hold_record(self, slot: Slot) -> Node:
        """As `hold`, for a record that may go by reference."""
        argument = slot.argument
        if not isinstance(argument, kinds.Reference):
            return self.hold(slot)
        record = self.hold(slot, argument.record)
        slot.argument = replace(argument, record=record)
        return record

    def check_first(self, slot: Slot) -> None:
        """Convert a value before something else uses it, so that an error names the right one."""
        self.bind(slot)
        argument, kind = slot.argument, slot.parameter and slot.parameter.kind
        if not isinstance(argument, kinds.Converted):
            return
        if kind and _is_int(kind) and not argument.optional:
            self.before.append(Step(argument, slot.name))
            slot.argument = slot.variable
        elif isinstance(kind, kinds.Number | kinds.Enum | kinds.Handle):
            self.hold(slot)

    def _make_plain(self, slot: Slot) -> None:
        """An integer of NumPy's would overflow in arithmetic, and a size come out too small."""
        kind = slot.parameter.kind if slot.parameter and not slot.parameter.optional else None
        if isinstance(kind, kinds.Number) and isinstance(kind.type, types.Integer):
            self.check_first(slot)
            step = Step(HelperCall("int", (slot.variable,)), slot.name)
            if not _is_int(kind) and step not in self.before:
                self.before.append(step)

    # Expressions

    def expression(self, word: Word, text: str = "", after: bool = False) -> Node:
        """A word's argument, or that part of it. Only `after` the call may it use outputs."""
        outer, self._asking = self._asking, (word, after)
        try:
            node = self.resolver(text or word.argument, word.keys)
        finally:
            self._asking = outer
        used = set() if after and isinstance(node, Variable) else set(operands(node))
        for slot in (slot for slot in self.slots.values() if slot.variable in used):
            self._make_plain(slot)
        for each in (each for each in parts(node) if isinstance(each, Property)):
            if owner := self.held_by(each.owner):
                self.properties.append((owner, each.name, word.keys))
        try:
            self._check_sort(word, node)
        except WrongSort as reason:
            self.fault(f"`{word}` would fail, since {reason}", word)
        return node

    def _sort(self, node: Node) -> Sort:
        for slot in self.slots.values():
            if slot.value is node and slot.parameter and not slot.parameter.optional:
                match slot.parameter.kind:
                    case kinds.Number(type=types.Real()):
                        return float
                    case kinds.Number() | kinds.Enum():
                        return int
        return None

    def _check_sort(self, word: Word, node: Node) -> None:
        sort = sort_of(node, self._sort)
        if word.name == "element" and sort in (int, float, tuple):
            raise WrongSort("it is no name of an element type")
        if word.name in _COUNTS and sort not in (int, None):
            raise WrongSort("it is no integer" + ("; `//` gives one" if sort is float else ""))
        match constant(node):
            case Literal(value=int(count)) if word.name in _COUNTS:
                if count < (1 if word.name in ("aligned", "unit") else 0):
                    raise WrongSort("it is too small")

    def compute(self, hint: str, word: Word) -> Node:
        """As `expression`, but one that calls the library is evaluated only once."""
        if word.argument not in self._computed:
            node = self.expression(word)
            if any(isinstance(each, FunctionCall) for each in parts(node)):
                node = self.assign(hint, node)
            self._computed[word.argument] = node
        return self._computed[word.argument]

    def held_by(self, node: Node) -> types.Type | None:
        """The class of an expression that is just a parameter's name."""
        return next((slot.holds for slot in self.slots.values() if slot.value is node), None)

    def may_be(self, node: Node, *classes: type[types.Type]) -> bool:
        """False if an expression is known to be of none of these classes."""
        if any(slot.value is node for slot in self.slots.values()):
            return isinstance(self.held_by(node), classes)
        return not isinstance(node, Literal | Member)

    def _meaning(self, c_name: str, checked: bool) -> Node | None:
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
        match slot.parameter and slot.parameter.kind:
            case kinds.Record(changes=False):  # which may have been given as a tuple or a dict
                slot.value = self.hold_record(slot)
        if checked and not after:
            self.check_first(slot)
        return slot.value

    # Parameters that Python does not have

    def supply(self, slot: Slot, value: Node) -> None:
        slot.value = value
        if target := ir.pointee(slot.type):
            kind: kinds.Kind = kinds.Cell(self.types.value(target))
        else:
            kind = by_value(self.types.value(slot.type))
        slot.argument = kinds.Converted(kind, value, slot.name)

    def counter(self, slot: Slot) -> Node:
        """Storage in which C tells a count. Returns what reads it."""
        if not slot.argument:
            slot.value = first(self.hold(slot, kinds.Output(self.element(slot))))
            slot.late = True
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


def _is_int(kind: kinds.Kind) -> bool:
    """Whether its conversion is a plain int, which can take the parameter's place."""
    if isinstance(kind, kinds.Enum):
        return not kind.is_wide
    return kind in (kinds.Number(types.Integer(32, True)), kinds.Number(types.Integer(32, False)))


def by_value(type_: types.Type) -> kinds.Kind:
    """The kind of a parameter that is passed as it is."""
    match type_:
        case types.Enum():
            return kinds.Enum(type_)
        case types.Handle():
            return kinds.Stream() if type_.is_stream else kinds.Handle(type_)
        case types.Record():
            return kinds.Record(type_)
        case types.Text():
            return kinds.Text(type_.width)
        case types.Address():
            return kinds.Address()
    return kinds.Number(type_)

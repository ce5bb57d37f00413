"""One Pythonic function while its parameters are being bound."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from .. import ir, model
from .context import Context, Unbindable
from .expressions import Mismatch, Translator
from .handles import pointee
from .roles import Role, parameter_names
from .values import ANYWHERE, DEVICE, TEXT, Value, describe, named_type
from .words import RESERVED, escaped, is_name


@dataclass
class Slot:
    """A C parameter, and what has been decided about it."""

    c_name: str
    name: str
    type: ir.Type
    role: Role
    is_array: bool
    claimed_by: Slot | None = None  # the parameter whose role supplies this one
    started: bool = False
    argument: str = ""
    first_argument: str = ""  # in the call that only measures
    value: str = ""  # what the C name means in an expression
    kept: str = ""  # what `keep` keeps
    snapshot: str = ""  # what a property remembers
    input: model.Parameter | None = None
    output: tuple[str, str] | None = None  # expression and annotation
    note: str = ""
    single: bool = False  # a pointer that is taken to point at one value
    handle_class: str = ""  # if the argument is just an open handle of this class
    descriptor: Slot | None = None  # the parameter that says what this buffer or scale must be

    @property
    def quoted(self) -> str:
        return f'"{self.name}"'

    @property
    def writable(self) -> bool:
        pointer = ir.resolve(self.type)
        return not (isinstance(pointer, ir.Pointer) and pointer.const) and "in" not in self.role

    def takes(self, annotation: str, note: str = "") -> None:
        optional = "optional" in self.role and not annotation.endswith(
            ("None", "StreamLike", "Address")
        )
        self.input = model.Parameter(self.name, annotation + " | None" * optional)
        self.value, self.note = self.value or self.name, note

    def or_none(self, expression: str) -> str:
        if "optional" in self.role:
            return f"None if {self.name} is None else {expression}"
        return expression


@dataclass
class Call:
    context: Context
    function: ir.Function
    roles: dict[str, Role]
    binder: Callable[[Call, Slot], None]
    # Parameters that mostly need no conversion: how to convert each, and its enum if it has one.
    guarded: dict[str, tuple[str, str]] = field(default_factory=dict)
    before: list[str] = field(default_factory=list)
    between: list[str] = field(default_factory=list)  # after the call that only measures
    on_failure: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        signature = self.function.signature
        self.slots: dict[str, Slot] = {}
        self._locals = set(RESERVED)
        for c_name, parameter in zip(parameter_names(signature), signature.parameters, strict=True):
            name = self.local(self._python_name(c_name))
            self.slots[c_name] = Slot(
                c_name, name, parameter.type, self.roles[c_name], parameter.array
            )
        self.translate = Translator(self.context, self._meaning)
        self._computed: dict[str, str] = {}

    def _python_name(self, c_name: str) -> str:
        context, role = self.context, self.roles[c_name]
        if name := role.get("name"):
            return context.identifier(name, *role.keys)
        if name := context.spec.parameters.get(c_name, ""):
            return context.identifier(name, "parameters", c_name)
        words, marks = context.words.split(c_name), context.spec.names.marks
        if len(words) > 1 and words[0] in marks:
            del words[0]
        if len(words) > 1 and f"_{words[-1]}" in marks:
            del words[-1]
        name = "_".join(words).lower()
        return name if is_name(name) else "arg"

    def local(self, name: str) -> str:
        name = escaped(name, self._locals)
        self._locals.add(name)
        return name

    def assign(self, hint: str, expression: str, lines: list[str] | None = None) -> str:
        name = self.local(hint)
        (self.before if lines is None else lines).append(f"{name} = {expression}")
        return name

    def hold(self, slot: Slot, expression: str, lines: list[str] | None = None) -> str:
        """A local for the C side of a parameter."""
        return self.assign(f"c_{slot.name.rstrip('_')}", expression, lines)

    def compute(self, hint: str, text: str) -> str:
        """An expression from the spec; one that calls the library is evaluated only once."""
        code = self.translate(text)
        if not re.search(r"\b_[fo]\.\w+\(", code):
            return code
        if code not in self._computed:
            self._computed[code] = self.assign(hint, code)
        return self._computed[code]

    def slot(self, c_name: str, named_by: Role | None = None) -> Slot:
        if c_name not in self.slots:
            raise Mismatch(f"it has no parameter {c_name}", *(named_by.keys if named_by else ()))
        return self.slots[c_name]

    def bind(self, slot: Slot) -> None:
        slot = slot.claimed_by or slot
        if not slot.started:
            slot.started = True
            try:
                self.binder(self, slot)
            except Unbindable as reason:
                reason.keys = reason.keys or slot.role.keys
                raise

    def _meaning(self, c_name: str) -> str | None:
        if (slot := self.slots.get(c_name)) is None:
            return None
        self.bind(slot)
        if not slot.value:
            raise Mismatch(f"{c_name} has no value that an expression could use")
        return slot.value

    def supply(self, slot: Slot, expression: str) -> None:
        """Give a number to a parameter that Python does not have."""
        slot.value = expression
        if (target := pointee(slot.type)) is None:
            slot.argument = describe(self.context, slot.type).convert.format(
                expression, slot.quoted
            )
        else:
            slot.argument = f"_a.cell({expression}, {slot.quoted}, {self.value(target).codec})"

    def value(self, type_: ir.Type) -> Value:
        return describe(self.context, type_)

    def element(self, slot: Slot) -> Value:
        """What a pointer points at."""
        if place := slot.role.any("device", "memory"):
            return DEVICE if place == "device" else ANYWHERE
        if "text" in slot.role:
            return TEXT
        target = pointee(slot.type)
        if target is None:
            raise Mismatch(f"{slot.c_name} is not a pointer")
        return self.value(
            named_type(self.context, slot.role.get("as")) if "as" in slot.role else target
        )

    def counter(self, slot: Slot) -> str:
        """Storage in which C tells a count. Returns the expression that reads it."""
        if not slot.argument:
            slot.argument = self.hold(slot, self.element(slot).cell)
            slot.value = f"{slot.argument}[0]"
        return slot.value

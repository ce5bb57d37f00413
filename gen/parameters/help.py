"""What a kind writes its line in a docstring with: types, sizes and expressions in words."""

import re

from ..model import types
from ..model.arguments import Length, Part, Place
from ..model.expressions import Conditional, HelperCall, Literal, Lookup, Node, Variable
from ..model.functions import Function
from ..resolve.scope import parts
from ..syntax import annotations, unparse
from ..syntax.aliases import bare

_PLACES = {"device": "device", "host": "host", "memory": "host or device"}
_MOST_MEMBERS = 8  # of an enum, in a line


class Help:
    def __init__(self, function: Function, parameter: str) -> None:
        self.rules, self.entries = function.rules, function.entries
        self.entry = next(each for each in self.entries if each.name == parameter)
        self.is_kept = any(e.name == parameter and e.kept_by for e in function.parameters)
        self._kinds = {each.name: each.kind for each in function.parameters}
        # What the variables stand for that are no parameters.
        self._meanings = {each.name: each.value for each in self.entries if each.value}
        self._meanings |= {f"_{name}": Variable(name) for name in self._kinds}

    def _written(self, node: Node) -> str:
        return unparse.write(node, bare(), self._part, self._meanings, for_people=True)

    def _part(self, node: Node) -> str:
        match node:
            case Length(array=array) | Part(holder=array, part="count"):
                return f"len({self._written(array)})"
            case Part(holder=holder):
                return f"{self._written(holder)}.nbytes"
        return "..."

    def shown(self, node: Node) -> str:
        """An expression as a reader of the signature would put it."""
        written = self._written(node)
        return written if re.fullmatch(r"-?\w+", written) else f"`{written}`"

    def type(self, type_: types.Type, briefly: bool = False) -> str:
        match type_:
            case types.Enum(name=name, members=members) if 0 < len(members) <= _MOST_MEMBERS:
                return name if briefly else f"{name}, one of {', '.join(members)}"
            case types.Integer(bits=bits, signed=signed):
                return f"{'' if signed else 'u'}int{bits}"
            case types.Real(bits=bits):
                return f"float{bits}"
            case types.DevicePointer():
                return "device arrays"
            case types.AnyPointer():
                return "host or device arrays"
            case types.Address() | types.Void():
                return "address"
            case types.Array(element=element, length=length):
                return f"{length} of {self.type(element, briefly=True)}"
        return annotations.gives(type_, bare())

    def of_type(self, element: Node | None) -> str:
        """The words that follow a noun."""
        match element:
            case None | Literal(value=None | ""):
                return ""
            case Literal(value=name):
                return f" of type {name}"
        if any(isinstance(each, Lookup) for each in parts(element)):  # in a private table
            names = dict.fromkeys(self.shown(e) for e in parts(element) if isinstance(e, Variable))
            return f" of the type that {' with '.join(names)} gives"
        return f" of type {self.shown(element)}"

    def array(
        self, place: Place, element: Node | None, size: Node | None = None, in_bytes: bool = False
    ) -> str:
        """`size` is the least, in elements or `in_bytes`."""
        noun, shape = (
            self._shape(size, "bytes" if in_bytes else "elements") if size else ("array", "")
        )
        what = f"{_PLACES[place]} {noun}"
        if isinstance(element, Literal) and element.value:
            what = f"{element.value} {what}"
        else:
            what += self.of_type(element)
        return f"{what}, {shape}" if shape else what

    def _has_one_axis(self, call: HelperCall) -> bool:
        """Sequences of counts and steps make several."""
        given = (self._kinds.get(e.name) for e in parts(call) if isinstance(e, Variable))
        return not any(kind and kind.replaces for kind in given)

    def _shape(self, size: Node, unit: str) -> tuple[str, str]:
        """A noun, and the words that follow it."""
        say = self.shown
        match size:
            case HelperCall() if not self._has_one_axis(size):
                pass
            case HelperCall("strided", (Literal(1), count, step)):
                return "vector", f"{say(count)} {unit} that are {say(step)} apart"
            case HelperCall("strided" | "batched", (one, count, step)) if _is_strided(one):
                noun, shape = self._shape(one, unit)
                return noun, f"{shape}; {say(count)} of those, {say(step)} {unit} apart"
            case HelperCall("strided", (run, count, step)) if unit == "bytes":
                return (
                    "array",
                    f"{say(count)} rows of {say(run)} bytes that start {say(step)} apart",
                )
            case HelperCall("strided", (rows, columns, step)):
                return "matrix", f"{say(rows)} x {say(columns)}, {_column_major(say(step))}"
            case Conditional(
                test, HelperCall("strided", (m, n, step)), HelperCall("strided", (p, q, other))
            ) if (step == other and unit == "elements" and Literal(1) not in (m, p)):
                shapes = f"{say(m)} x {say(n)} if {say(test)}, else {say(p)} x {say(q)}"
                return "matrix", f"{shapes}, {_column_major(say(step))}"
            case Conditional(test, then, otherwise) if _is_strided(then) or _is_strided(otherwise):
                (first, one_way), (second, other_way) = (
                    self._shape(e, unit) for e in (then, otherwise)
                )
                noun = first if first == second else "array"
                return noun, f"if {say(test)}, {one_way}; else {other_way}"
            case Literal(0):
                return "array", "of any size"
            case Literal(1):
                return "array", f"at least 1 {unit[:-1]}"
        return "array", f"at least {say(size)} {unit}"


def _column_major(step: str) -> str:
    return f"column-major with leading dimension {step}"


def _is_strided(size: Node) -> bool:
    return any(isinstance(each, HelperCall) and each.helper == "strided" for each in parts(size))

"""The description of a call: the kind of each of C's parameters, and rules for the whole.

Wherever a kind or a rule takes a str, that is a Python expression. In it, `x` is the argument of
that name, or after the call the output; `_x` is what `x` has been converted to; and `RESULT`,
`ERRNO` and `MADE` are what C returned, `errno`, and the Python value of the former. `FUNCTION` is
the name of the C function.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from ctypes import Array, Structure
from typing import Any, NamedTuple, Self, TypeAlias

from ..memory.buffers import Use

_QUOTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""")
_NAME = re.compile(r"(?<![.\w])[^\W\d]\w*")


class Apply:
    """A call of a function of the run time. Its arguments are terms."""

    def __init__(self, function: Callable[..., Any], /, *inputs: Term, **named: Term) -> None:
        self.function, self.inputs = function, inputs
        self.named = {key: each for key, each in named.items() if each not in (None, False)}


class Later(NamedTuple):
    """A function of no arguments that gives the term."""

    term: Term


class When(NamedTuple):
    """The term, or None if the test is false."""

    test: str
    term: Term


# An expression, one of the three above, a list or dict of terms, or else a constant.
Term: TypeAlias = Any


def names_in(term: Term) -> Iterator[str]:
    """The variables that a term uses, in order."""
    if isinstance(term, str):
        yield from _NAME.findall(_QUOTED.sub("", term))
    elif isinstance(term, Apply):
        yield from names_in([*term.inputs, *term.named.values()])
    elif isinstance(term, Later | When | list | dict):
        for each in term.values() if isinstance(term, dict) else term:
            yield from names_in(each)


class Native(NamedTuple):
    """How the C module takes an argument. speedups/executor.h lists the steps and the flags."""

    step: str
    letter: str = ""  # of a number, as `struct` has it
    flags: tuple[str, ...] = ()
    function: object = None  # that makes the value of an output, or gives the current stream


def storage_recipe(conversion: Any, made: Any) -> object:
    """The C module makes such storage anew for each call, and passes its address."""
    storage = getattr(made, "_as_parameter_", made)
    return conversion if made is None or isinstance(storage, Array | Structure) else NotImplemented


class Parameter:
    """The base of the kinds. Its methods give the terms that the engine evaluates."""

    name: str
    replaces = False  # expressions see the converted value under the parameter's own name
    is_output = False  # it has a value only after the call
    is_passed = True  # to C
    is_returned = False
    is_bare = False  # an expression may use it before it has been converted
    is_memory = False
    is_resource = False  # another thread may close it during the call
    bounds: tuple[str, ...] = ()  # the arrays whose sizes it is checked against
    claim: Term = None  # the function that destroys what it gives
    needs_context = False  # for what it gives
    is_given_anyway = False  # even by a call that fails
    written = False  # the call writes to its arrays
    is_holder = False  # it is an object that has arrays
    runs_code = False  # it is given to a kernel
    _in_place: tuple[str, str, str | None] | None = None

    def __init__(
        self,
        *,
        value: str | None = None,
        becomes: Term = None,
        optional: bool | str = False,
        measured: bool = False,
    ) -> None:
        """With a `value`, the caller does not give it. `becomes` replaces what the caller gave.

        If `optional` is an expression, None will do only when that is true. What is `measured`
        has its value after a first call, in which it is zero.
        """
        self.value, self.becomes, self.optional, self.measured = value, becomes, optional, measured

    def named(self, name: str) -> None:
        self.name = name

    @property
    def is_given(self) -> bool:
        return self.value is None and not self.is_output

    @property
    def is_plain(self) -> bool:
        """Whether its conversion takes just what the caller gave."""
        return self.is_given and not self.becomes

    @property
    def converted(self) -> str:
        return self.name if self.replaces else f"_{self.name}"

    def applied(self, function: Callable[..., Any], /, *inputs: Term, **named: Term) -> Apply:
        """A converter takes the value, and then the name for its errors."""
        return Apply(function, self.name, repr(self.name), *inputs, **named)

    def convert(self) -> Term:
        raise NotImplementedError

    def unused(self) -> str:
        """When None will do for an optional argument; empty if it always will."""
        return self.optional if isinstance(self.optional, str) else ""

    def check(self) -> Term:
        """What follows the conversion of a value that is not None."""

    def uses(self) -> Term:
        """Its arrays, each as a `Use`."""

    def arrays_in(self, value: Any) -> Iterable[Use]:
        """Those of them that are within an object or a record."""
        return ()

    def in_place(self, output: str, condition: str = "True", offset: str | None = None) -> Self:
        """It may be that output, or start `offset` bytes into it, if the condition holds."""
        self._in_place = output, condition, offset
        return self

    def sharing(self) -> Term:
        """Its entry in an `InPlace`, if it has one."""
        output, condition, offset = self._in_place or ("", "", None)
        term = f"{{{output!r}: {offset}}} if {condition} else {{}}" if output else ""
        if isinstance(self.optional, str) and self.optional != "False" and not self.written:
            return f"None if {self.optional} else {term or {}}"
        return term or None

    def stage(self, queue: Term) -> Term:
        """A context manager that gives C its argument, on that stream or handle."""

    def argument(self) -> Term:
        return self.converted

    def measuring(self) -> Term:
        return None if self.measured else self.argument()

    def undo(self) -> Term:
        """What follows a failure."""

    def result(self) -> Term:
        """What follows a success."""

    def found_again(self) -> Term:
        """What stands for its conversion after a call by the C module, if that is quick to make."""

    def plain(self) -> tuple[str, object] | None:
        """If the C module can read its result: a number's letter, and a function for that."""
        return None

    def native(self) -> Native | None:
        """None leaves every call to Python."""
        return None

    def recipe(self, conversion: Any, scope: Mapping[str, Any]) -> object:
        """What the C module must know, given the `partial` that has converted an argument.

        NotImplemented leaves calls like this one to Python.
        """
        return None


class Rule:
    """The base of what involves more than one argument."""

    def join(self, table: Table) -> None:
        """It has been given to that table."""

    def check(self) -> Term:
        """Before the call."""

    def uses(self) -> Term:
        """As a parameter's."""

    def conclude(self) -> tuple[Term, str]:
        """A check that follows all the others, and a variable for its value."""
        return None, ""

    def context(self) -> Term:
        """What the call, and the choice of its stream, run within."""

    def begin(self) -> Term:
        """Just before the call, which nothing can now refuse."""

    def effect(self) -> Term:
        """After a success."""

    def explanation(self) -> Term:
        """After a failure: text for its message, or something false."""

    def depends_on(self) -> Iterable[str]:
        """The variables that the C module must note for it."""
        return names_in(self.check())

    def flags(self, name: str) -> tuple[str, ...]:
        """For the C module's step of that parameter."""
        return ()

    def conditions(self, scope: Mapping[str, Any]) -> dict[str, object]:
        """Fields of a `Recipe`: what the C module must see to at each call."""
        return {}

    def around(self, run: Callable[..., Any], table: Table) -> Callable[..., Any]:
        """What takes the place of the table's executor."""
        return run

    def is_repeatable(self, scope: Mapping[str, Any]) -> bool:
        """Whether a check that has passed will pass again for arguments of the same description."""
        return True


class Order(Rule):
    """The base of the rules that choose the call's stream."""

    arrays: tuple[str, ...]
    queue: str | None = None  # the stream, or the handle that has it
    gives = "STREAM"  # the variable for what its last context gives

    def named_stream(self) -> Term:
        """The address of the stream that the caller has named, if an argument has that."""

    def contexts(self, handles: Sequence[str]) -> list[Term]:
        """What the call runs within. `handles` are the parameters that may be objects."""
        raise NotImplementedError

    def native(self, table: Table) -> tuple[str, str, int]:
        """For the C module: the way, the parameter that has the stream, and an offset in that."""
        raise NotImplementedError

    def recipe(self, table: Table, scope: Mapping[str, Any]) -> tuple[object, ...] | None:
        """How the C module finds the stream for such arrays; None leaves them to Python."""
        raise NotImplementedError


class Fails(Rule):
    """When a call has failed, and what its exception says."""

    def __init__(
        self,
        test: str,
        status: str = "RESULT",
        *,
        is_status: bool = True,
        errno: str | None = None,
        remark: str | None = None,
        null_is_zero: bool = False,
    ) -> None:
        self.test, self.status, self.is_status = test, status, is_status
        self.errno, self.remark, self.null_is_zero = errno, remark, null_is_zero


class Table:
    def __init__(self, /, **parameters: Parameter) -> None:
        """In C's order."""
        self.parameters = parameters
        self.rules: tuple[Rule, ...] = ()
        self.given = [name for name, each in parameters.items() if each.is_given]
        for name, each in parameters.items():
            each.named(name)

    def where(self, *rules: Rule) -> Self:
        self.rules += rules
        for each in rules:
            each.join(self)
        return self

    def find(self, cls: Any) -> Any:
        return next((each for each in self.rules if isinstance(each, cls)), None)

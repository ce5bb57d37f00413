"""Runs a table: reads and checks the arguments, chooses the stream, calls, and gives the results.

The steps are unrolled into one function at the first call, so that expressions read plain locals.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from ctypes import get_errno, set_errno
from functools import partial
from itertools import starmap
from types import SimpleNamespace
from typing import Any, NamedTuple

from ..memory.resources import RUNNING
from .conditions import absent
from .failures import closing
from .helpers import HELPERS
from .results import Releases, Returns, rescue
from .tables import Apply, Fails, Later, Order, Parameter, Table, Term, When, names_in

_STATUS, _NEVER = Fails("RESULT"), Fails("")


class Target(NamedTuple):
    """What a table calls: `getattr(symbols, attribute)`, which errors call `name`."""

    name: str
    symbols: Any
    attribute: str
    error: Callable[..., Exception] | None = None  # for a status, which by default C returns
    failure: Callable[..., Exception] | None = None  # for any other result
    names: dict[str, Any] = {}  # that expressions may use, besides the helpers
    takes_words: bool = False  # it is Python, and takes addresses as ints
    # After one of these statuses, the call is made again for as long as `recover` is true.
    # That takes the function's name, and the uses of each of its arrays.
    recoverable: tuple[int, ...] = ()
    recover: Callable[..., bool] = bool

    def fails(self, table: Table) -> Fails:
        return table.find(Fails) or (_STATUS if self.error else _NEVER)


class Function:
    """The source of a function that does some of a table's steps."""

    name = "run"

    def __init__(self, table: Table, target: Target, parameters: Iterable[str]) -> None:
        self.table, self.target, self.kinds = table, target, table.parameters
        self.fails, self.order = target.fails(table), table.find(Order)
        self.lines, self._indent = [f"def {self.name}({', '.join(parameters)}):"], "    "
        self._names: dict[str, Any] = HELPERS | target.names | {"FUNCTION": target.name}
        self._names["_"] = SimpleNamespace(**self._names)  # for those that a parameter hides
        self.recoverable = target.recoverable if self.fails.test and self.fails.is_status else ()
        self._read: set[str] = set()
        self._results: set[str] | None = None  # that have been read since C was called
        self._settings: dict[str, str] = {}

    def compiled(self) -> Callable[..., Any]:
        # Under this file's path, so that a tracer which skips the package skips it too.
        exec(compile("\n".join(self.lines), f"{__file__}: {self.target.name}", "exec"), self._names)
        return self._names.pop(self.name)  # type: ignore[no-any-return]

    # Writing

    def text(self, term: Term) -> str:
        if isinstance(term, str):
            return self._settings.get(term) or (term if term.isidentifier() else f"({term})")
        if isinstance(term, Apply):
            named = (f"{key}={self.text(each)}" for key, each in term.named.items())
            return (
                f"{self.text(term.function)}({', '.join([*map(self.text, term.inputs), *named])})"
            )
        if isinstance(term, Later):
            return f"(lambda: {self.text(term.term)})"
        if isinstance(term, When):
            return f"({self.text(term.term)} if {self.text(term.test)} else None)"
        if isinstance(term, list):
            return f"[{', '.join(map(self.text, term))}]"
        if isinstance(term, dict):
            return f"{{{', '.join(f'{key!r}: {self.text(each)}' for key, each in term.items())}}}"
        return repr(term) if term is None or type(term) in (bool, int) else self.constant(term)

    def constant(self, value: object) -> str:
        self._names[name := f"__{len(self._names)}"] = value
        return name

    def line(self, text: str) -> None:
        self.lines.append(self._indent + text)

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        """With no header, nothing."""
        outer = self._indent
        if header:
            self.line(f"{header}:")
            self._indent += "    "
        yield
        self._indent = outer

    def evaluate(self, term: Term, variable: str = "") -> None:
        if term is not None:
            self.provide(term)
            self.line(f"{variable} = {self.text(term)}" if variable else self.text(term))

    def provide(self, term: Term) -> None:
        """First convert the arguments, or read the results, that a term uses."""
        for name in names_in(term):
            if (kind := self.kinds.get(name)) is None:
                if name[0] == "_" and name[1:] in self.kinds:
                    self.read(self.kinds[name[1:]])
            elif kind.is_output:
                self.read_result(kind)
            elif not kind.is_bare:
                self.read(kind)

    # The steps

    def conversion(self, kind: Parameter) -> Term:
        return kind.convert()

    def read(self, kind: Parameter) -> None:
        if kind.name in self._read:
            return
        self._read.add(kind.name)
        self.evaluate(kind.becomes or kind.value, kind.name)
        self.provide([conversion := kind.convert(), kind.unused(), kind.check()])
        for each in (
            conversion.inputs if isinstance(conversion, Apply) and not kind.optional else ()
        ):
            if isinstance(each, str) and "setting(" in each and each not in self._settings:
                self.evaluate(each, variable := f"__setting{len(self._settings)}")
                self._settings[each] = variable
        if kind.optional:
            with self.block(f"if {kind.name} is None"):
                self.evaluate(
                    Apply(absent, repr(kind.name), kind.unused()) if kind.unused() else None
                )
                self.line(f"{kind.converted} = None")
        with self.block("else" if kind.optional else ""):
            self.evaluate(self.conversion(kind), kind.converted)
            self.evaluate(kind.check())

    def check_arguments(self) -> None:
        """First what depends on nothing else, so that a plain mistake has a plain error."""
        kinds = [each for each in self.kinds.values() if not each.measured]
        for kind in kinds:
            if self.kinds.keys().isdisjoint(n.lstrip("_") for n in needs(kind) if n != kind.name):
                self.read(kind)
        for rule in self.table.rules:
            self.evaluate(rule.check())
        for kind in kinds:
            self.read(kind)
        for rule in self.table.rules:
            self.evaluate(*rule.conclude())

    def contexts(self) -> tuple[str, dict[str, str]]:
        """The header of the `with` around the call, and the arguments that it gives."""
        handles = [name for name, kind in self.kinds.items() if kind.is_resource and kind.is_given]
        found = [*map(self.text, self.order.contexts(handles))] if self.order else []
        found[-1:] = [f"{each} as {self.order.gives}" for each in found[-1:]]
        found[:0] = [self.text(term) for rule in self.table.rules if (term := rule.context())]
        given: dict[str, str] = {}
        # The last is outermost, so that a report of failure comes after any copy back.
        for name, kind in reversed(self.kinds.items()):
            if (staged := kind.stage(self.order and self.order.queue)) is not None:
                found.append(f"{self.text(staged)} as {given.setdefault(name, f'__staged_{name}')}")
        return f"with {', '.join(found)}" if found else "", given

    def call(self, arguments: Iterable[Term], is_owning: bool = False) -> None:
        given = "".join(f"{self.text(each)}, " for each in arguments)
        function = self.callee()
        if uses_errno := "ERRNO" in self.named_afterwards():
            self.evaluate(Apply(set_errno, 0))
        if self.table.find(Releases):
            self.line(f"__function, __arguments = {function}, ({given})")
            with self.block("if not claim"):
                self.line("return")
            # Python handles a signal, or changes threads, only once a call has begun or returned.
            self.line("del claim[0]; RESULT = __function(*__arguments)")
        else:
            self.invoke(function, given, is_owning)
            if self.recoverable:
                with self.block(f"while RESULT in {self.recoverable} and {self.recovery()}"):
                    self.evaluate("__returned.clear()" if is_owning else None)
                    self.invoke(function, given, is_owning)
        self.evaluate(Apply(get_errno) if uses_errno else None, "ERRNO")
        self.check_result()

    def callee(self) -> str:
        """The library loads when this is first evaluated."""
        return f"{self.text(self.target.symbols)}.{self.target.attribute}"

    def recovery(self) -> str:
        arrays = [each.uses() for each in self.kinds.values() if each.is_memory]
        return self.text(Apply(self.target.recover, "FUNCTION", arrays))

    def prevent_failure(self) -> None:
        """Of a call that is known to need a context, since a sanitizer reports each that fails."""
        kinds = self.kinds.values()
        has_own = any(each.is_resource and not each.is_memory for each in kinds)
        if self.recoverable and any(each.needs_context for each in kinds) and not has_own:
            with self.block(f"while {self.callee()} and {self.recovery()}"):
                self.line("pass")

    def invoke(self, function: str, given: str, is_owning: bool) -> None:
        if is_owning:  # the result is stored before a KeyboardInterrupt can be raised
            self.line(f"__returned.extend({self.text(starmap)}({function}, [({given})]))")
            self.line("RESULT = __returned[0]")
        else:
            self.line(f"RESULT = {function}({given})")

    def remarks(self) -> list[Term]:
        return [each for rule in self.table.rules if (each := rule.explanation())]

    def check_result(self) -> None:
        fails, self._results = self.fails, set()
        anyway = [each for each in self.kinds.values() if each.is_given_anyway]
        self.evaluate("RESULT or 0" if fails.null_is_zero else None, "RESULT")
        for kind in anyway:
            self.read_result(kind)
        if not fails.test:
            return
        self.provide([fails.test, fails.status, fails.errno, fails.remark])
        with self.block(f"if {fails.test}"):
            for each in [*self.kinds.values(), *filter(None, [self.table.find(Returns)])]:
                self.evaluate(each.undo())
            make: Any = self.target.error if fails.is_status else self.target.failure
            remarks = map(Later, filter(None, [fails.remark, *self.remarks()]))
            error = Apply(make, repr(self.target.name), fails.status, *remarks, errno=fails.errno)
            closed = Apply(closing, *(each.name for each in anyway))
            with self.block(f"with {self.text(closed)}" if anyway else ""):
                self.line(f"raise {self.text(error)}")

    def read_result(self, kind: Parameter) -> None:
        if self._results is not None and kind.name not in self._results:
            self._results.add(kind.name)
            self.evaluate(kind.result(), _returned(kind))

    def read_results(self) -> None:
        """First what is owned, before anything else can fail."""
        for kind in sorted(self.kinds.values(), key=lambda each: each.claim is None):
            self.read_result(kind)
        if own := self.table.find(Returns):
            self.evaluate(own.result(), "MADE")

    def finish(self) -> None:
        for rule in self.table.rules:
            self.evaluate(rule.effect())
        own = ["MADE"] if self.table.find(Returns) else []
        outputs = [_returned(each) for each in self.kinds.values() if each.is_returned]
        self.line(f"return {', '.join(own + outputs)}")

    def named_afterwards(self) -> set[str]:
        terms = [self.fails.test, self.fails.status, self.fails.errno, self.fails.remark]
        for each in [*self.kinds.values(), *filter(None, [self.table.find(Returns)])]:
            terms += each.result(), each.undo()
        return set(names_in(terms + [rule.effect() for rule in self.table.rules]))

    def rescue(self, owned: dict[str, Any]) -> None:
        """Gives an owner to what C has made, if an interrupt came before it had one."""
        is_plain = {"ERRNO", *self.kinds}.isdisjoint(names_in(self.fails.test))
        failed = (self.fails.test or "False") if is_plain else "not __is_checked"
        with self.block("if __returned"):
            self.line(f"RESULT = __returned[0]{' or 0' * self.fails.null_is_zero}")
            for name, each in owned.items():
                self._results = set(owned)
                with self.block("" if each.is_given_anyway else f"if not ({failed})"):
                    self.evaluate(Apply(rescue, f"__claim_{name}", Later(each.result())))

    def write_whole(self) -> None:
        owned = {name: each for name, each in self.kinds.items() if each.claim}
        owned |= {"RESULT": own} if (own := self.table.find(Returns)) and own.claim else {}
        self.check_arguments()
        self.prevent_failure()
        for name, each in owned.items():
            self.evaluate([each.claim], f"__claim_{name}")
        self.evaluate("[], False" if owned else None, "__returned, __is_checked")
        with self.block("try" if owned else ""):
            header, staged = self.contexts()
            passed = [each for each in self.kinds.values() if each.is_passed]
            with self.block(header):
                for rule in self.table.rules:
                    self.evaluate(rule.begin())
                if later := [each for each in passed if each.measured]:
                    self.call(staged.get(each.name) or each.measuring() for each in passed)
                    for kind in later:
                        self.read(kind)
                self.call(
                    (staged.get(each.name) or each.argument() for each in passed), bool(owned)
                )
                self.evaluate(True if owned else None, "__is_checked")
            self.read_results()
        if owned:
            with self.block("except BaseException"):
                self.rescue(owned)
                self.line("raise")
            self._results = set(self.kinds)
        self.finish()


def needs(kind: Parameter) -> Iterator[str]:
    return names_in([kind.value, kind.becomes, kind.convert(), kind.unused(), kind.check()])


def _returned(kind: Parameter) -> str:
    """An argument that C changes keeps its old value under its own name."""
    return kind.name if kind.is_output else f"__new_{kind.name}"


def in_python(table: Table, target: Target) -> Callable[..., Any]:
    """It takes the table's given parameters, by position."""
    function = Function(table, target, table.given)
    if not any(each.is_resource for each in table.parameters.values()):
        function.write_whole()
        return function.compiled()
    running = function.constant(RUNNING)
    with function.block("try"):
        function.line(f"{running}.append(None)")
        function.write_whole()
    with function.block("finally"):
        function.line(f"{running}.pop()")
    return function.compiled()


class Checks(Function):
    """The steps before the call. It returns its locals, with a `partial` for each conversion."""

    name = "check"

    def conversion(self, kind: Parameter) -> Term:
        if not isinstance(term := kind.convert(), Apply):
            return term
        variable = f"__conversion_{kind.name}"
        self.evaluate(Apply(partial, term.function, *term.inputs, **term.named), variable)
        return f"{variable}()"

    def write_whole(self) -> None:
        self.check_arguments()
        queue = "None" if self.order is None or self.order.queue == "STREAM" else self.order.queue
        self.evaluate({name: kind.stage(queue) for name, kind in self.kinds.items()}, "__staged")
        self.evaluate(Apply(locals), "__scope")
        self.line("return __scope")


class Failing(Function):
    """What follows a call by the C module that has failed. `run` makes the whole call anew."""

    name = "finish"

    def __init__(
        self, table: Table, target: Target, parameters: Iterable[str], run: Callable[..., Any]
    ) -> None:
        super().__init__(table, target, parameters)
        self.again = Apply(run, *table.given)

    def remarks(self) -> list[Term]:
        """The arguments that they use are converted only now."""
        read, self._read = self._read, set()
        self.provide(remarks := super().remarks())
        self._read = read
        return remarks

    def write_whole(self) -> None:
        if self.recoverable:
            with self.block(f"if RESULT in {self.recoverable}"):
                self.line(f"return {self.text(self.again)}")
        self._read, named = set(self.kinds), self.named_afterwards()
        for kind in self.kinds.values():
            self.evaluate(kind.found_again() if kind.converted in named else None, kind.converted)
        self.check_result()


class Ending(Failing):
    """All the steps after the call."""

    def write_whole(self) -> None:
        super().write_whole()
        self.read_results()
        self.finish()

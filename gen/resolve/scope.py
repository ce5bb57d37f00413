"""Resolves the names in a spec's expressions: to parameters, constants, tables and functions."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, cast

from ..errors import suggest
from ..model import expressions as tree
from ..spec.expression_parser import Malformed, parse
from ..spec.lines import Keys
from ..spec.roles import RESULT
from .fields import Fields
from .findings import Fault, Mismatch
from .roles import Roles
from .tables import Tables
from .types import Types

MAX_DEPTH = 8
MAX_EXPANDED = 10_000  # characters of named expressions, in one expression

# The fewest and the most arguments of each.
HELPERS = {
    **dict.fromkeys(("abs", "len", "prod", "itemsize", "layout", "is_zero", "is_set"), (1, 1)),
    **dict.fromkeys(("setting", "device_offset"), (1, 1)),
    **dict.fromkeys(("int", "sum"), (1, 2)),
    **dict.fromkeys(("max", "min"), (1, math.inf)),
    **dict.fromkeys(("strided", "batched", "device_sum", "device_range"), (3, 3)),
    "grouped": (5, 5),
    "exceeds": (3, 4),
    "misaligned": (3, 3),
    "launch_limits": (4, 4),
    "split_version": (2, math.inf),
}
ELEMENTS = frozenset(
    "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32 float64 "
    "float128 complex32 complex64 complex128 float8_e4m3fn float8_e4m3fnuz float8_e5m2 "
    "float8_e5m2fnuz float8_e8m0fnu float4_e2m1fn_x2 bits".split()
)


@dataclass(frozen=True)
class Scope:
    """What every expression of a library may name."""

    types: Types
    functions: Mapping[str, str]  # C name -> Python name
    tables: Tables
    fields: Fields
    roles: Roles


def inner(node: tree.Node) -> Iterator[tree.Node]:
    for value in vars(node).values():
        for each in value if isinstance(value, tuple) else (value,):
            if isinstance(each, tree.Node):
                yield each


def parts(node: tree.Node) -> Iterator[tree.Node]:
    """The node and all that it is built from."""
    yield node
    for each in inner(node):
        yield from parts(each)


def unknown_element(name: object) -> str:
    """A complaint, unless this is the name of an element type."""
    if name is None or name in ELEMENTS:
        return ""
    return f"no element type is called {name!r}{suggest(str(name), ELEMENTS)}"


class Resolver:
    """`local(name)` says what a parameter's name means, or gives None for other names."""

    def __init__(
        self, scope: Scope, local: Callable[[str], tree.Node | None] = lambda name: None
    ) -> None:
        self.scope, self.local = scope, local
        # C functions, each with its number of arguments, and with each that is given by name.
        self.called: set[tuple[str, int | str]] = set()
        self.faults: list[Fault] = []
        self._expansions = 0

    def __call__(self, text: str, keys: Keys, depth: int = 0) -> tree.Node:
        if depth > MAX_DEPTH:
            raise Mismatch(f"an expression is more than {MAX_DEPTH} named expressions deep", keys)
        self._expansions = self._expansions + len(text) if depth else 0
        if self._expansions > MAX_EXPANDED:
            raise Mismatch(f"an expression expands to more than {MAX_EXPANDED} characters", keys)
        try:
            return cast(tree.Node, self._resolve(parse(text), keys, depth))
        except Malformed as reason:
            raise Mismatch(str(reason), keys) from None
        except RecursionError:
            raise Mismatch(f"{text!r} is nested too deeply", keys) from None

    def check_element(self, node: tree.Node, keys: Keys) -> bool:
        """Whether each name that it may give is an element type's. The others are reported."""
        before = len(self.faults)
        match node:
            case tree.Conditional(then=then, otherwise=otherwise):
                self.check_element(then, keys)
                self.check_element(otherwise, keys)
            case tree.Literal(value=value) if complaint := unknown_element(value):
                self.faults.append(Fault(complaint, keys))
            case tree.Lookup(table=table):
                name = next(k for k, v in self.scope.tables.lookups.items() if v == table)
                for globs, value in self.scope.types.source.spec.tables[name].items():
                    if complaint := unknown_element(value):
                        self.faults.append(Fault(complaint, ("tables", name, globs)))
        return len(self.faults) == before

    def _resolve(self, node: Any, keys: Keys, depth: int) -> Any:
        match node:
            case tree.Name(name=name):
                return self.local(name) or self._constant(name, keys, depth)
            case tree.Apply():
                return self._call(node, keys, depth)
            case tree.Item(owner=tree.Name(name=name)) if name in self.scope.tables.lookups:
                key = self._resolve(node.key, keys, depth)
                return tree.Lookup(self.scope.tables.lookups[name], key)
            case tree.Literal():
                return node
            case tree.Node():
                fields = {k: self._resolve(v, keys, depth) for k, v in vars(node).items()}
                return dataclasses.replace(node, **fields)
            case tuple():
                return tuple(self._resolve(each, keys, depth) for each in node)
        return node

    def _constant(self, name: str, keys: Keys, depth: int) -> tree.Node:
        types, source = self.scope.types, self.scope.types.source
        if name in source.spec.expressions:
            return self(source.spec.expressions[name], ("expressions", name), depth + 1)
        if name in types.members:
            key, member = types.members[name]
            return tree.Member(types.classes[key], member)
        if name in source.header.constants:
            return tree.Literal(source.header.constants[name].value)
        if name in source.values:
            return tree.Literal(source.values[name])
        hint = suggest(name, source.values)
        raise Mismatch(f"no parameter or constant is called {name}{hint}", keys)

    def _call(self, node: tree.Apply, keys: Keys, depth: int) -> tree.Node:
        keywords = [each.name for each in node.arguments if isinstance(each, tree.Keyword)]
        function = self.scope.types.source.function(node.name)
        count = len(node.arguments) - len(keywords)
        if keywords and not function or len(set(keywords)) < len(keywords):
            raise Mismatch(f"{node.name} cannot take {keywords[-1]} by name here", keys)
        if not function and node.name not in HELPERS:
            raise Mismatch(f"no function is called {node.name}", keys)
        arguments = tuple(self._resolve(a, keys, depth) for a in node.arguments)
        if function:
            self.called |= {(function.name, count), *((function.name, each) for each in keywords)}
            asked = tree.FunctionCall(self.scope.functions[function.name], arguments)
            role = self.scope.roles.of.get(function.name, {}).get(RESULT)
            return tree.Answer(asked) if arguments and role and "stable" in role.words else asked
        fewest, most = HELPERS[node.name]
        if not fewest <= count <= most:
            wanted = fewest if fewest == most else f"at least {fewest}"
            wanted = f"at most {most}" if fewest < most < count else wanted
            self.faults.append(Fault(f"{node.name} takes {wanted} arguments, not {count}", keys))
        elif node.name == "setting":
            return self._setting(arguments[0], keys)
        elif node.name == "itemsize":
            self.check_element(arguments[0], keys)
        return tree.HelperCall(node.name, arguments)

    def _setting(self, asked: tree.Node, keys: Keys) -> tree.Node:
        match asked:
            case tree.Answer():
                return asked
            case tree.Property(owner=tree.Variable()):
                return tree.Setting(asked)
            case tree.FunctionCall(arguments=(tree.Variable(), *others)):
                if all(isinstance(each, tree.Literal | tree.Member) for each in others):
                    return tree.Setting(asked)
        why = "`setting` needs a call of the library's, with a handle and then only constants"
        self.faults.append(Fault(f"{why}, or a property of a handle", keys))
        return asked

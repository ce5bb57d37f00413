"""Makes one class of each handle type's Create, Set, Get and Destroy functions."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from ...identifiers import escaped
from ...model import results, rules, types
from ...model.classes import Alias, Attribute, Class, Constructor, Extra, Forward, Getter, Recalled
from ...model.expressions import Variable
from ...model.functions import Destroy, Function
from ...parameters import kinds
from ...resolve.findings import Fault, Finding
from ...resolve.handles import HandleType
from ...resolve.naming import Claims, Owners, function_name
from ...resolve.scope import Scope
from ..extras import extra
from ..functions.all_functions import Functions
from ..functions.function import Bound
from .properties import attribute_properties

_VARIANT = re.compile(r"\dd|nd|ex|v\d+")
INHERITED = frozenset({"borrow", "close", "closed"})


@dataclass(frozen=True)
class Classes:
    classes: tuple[Class, ...]
    remembering: Mapping[str, Function]  # setters, now with a step that remembers, by C name
    aliases: Mapping[str, str]
    exports: tuple[Extra, ...]
    owners: Owners
    findings: tuple[Finding, ...]


def _generality(variant: list[str]) -> tuple[bool, int, bool]:
    """Any number of dimensions beats a fixed one, then the newest version, then the plain form."""
    version = max((int(word[1:]) for word in variant if word[0] == "v"), default=0)
    return not any(word[0].isdigit() for word in variant), version, "ex" not in variant


def _receivers(bound: Bound) -> list[tuple[str, types.Type | None]]:
    """Each Python parameter, and the class whose method it could be the `self` of."""
    function = bound.function
    if isinstance(function, Destroy):
        return [
            (function.parameter, function.of if isinstance(function.of, types.Handle) else None)
        ]
    found: list[tuple[str, types.Type | None]] = []
    for parameter in function.parameters:
        declared = bound.declared[parameter.name]
        match parameter.kind:
            case kinds.Handle(type=type_) | kinds.Cell(type=types.Handle(is_stream=False) as type_):
                found.append((parameter.name, type_))
            case _:
                found.append(
                    (parameter.name, declared if declared and declared.is_stream else None)
                )
    return found


class _Builder:
    def __init__(
        self, scope: Scope, handle: HandleType, functions: Functions, related: list[Bound]
    ) -> None:
        """`related` are the functions that take the handle."""
        self.scope, source = scope, scope.types.source
        self.source, self.handle, self.functions, self.related = source, handle, functions, related
        self.keys = "handles", handle.c_name
        self.taken = set(INHERITED)
        self.findings: list[Finding] = []
        self.remembering: dict[str, Function] = {}
        own = (each for each in related if _receivers(each)[0][1] == handle.type)
        self.own = {each.function.symbol.c_name: each.function for each in own}
        self.create = self.function(handle.create)
        made = []
        if handle.create and not handle.spec.create:
            plain = source.plain.get(handle.create, handle.create)
            made = function_name(source, plain, handle.create).split("_")
        self.words = (
            handle.spec.words
            or [word for word in made if word not in ("create", "")]
            or [word.lower() for word in source.words.split(handle.name)]
        )

    def function(self, c_name: str) -> Function | None:
        bound = self.functions.bound.get(c_name)
        return bound.function if bound and isinstance(bound.function, Function) else None

    def having(self, word: str) -> list[Function]:
        own = self.own.values()
        return [f for f in own if isinstance(f, Function) and word in f.name.split("_")]

    def take(self, name: str) -> bool:
        free = name not in self.taken and name.isidentifier()
        self.taken.add(name)
        return free

    def fault(self, text: str, *keys: str) -> None:
        self.findings.append(Fault(text, (*self.keys, *keys), versioned=True))

    def named(self, table: str, entries: Mapping[str, str]) -> Iterator[tuple[str, Function]]:
        for name, c_name in entries.items():
            keys = (*self.keys, table, name)
            if (declared := self.source.function(c_name)) is None:
                self.findings.append(
                    self.source.unmatched(c_name, self.source.header.functions, keys)
                )
            elif function := self.function(declared.name):
                yield self.source.identifier(name, *keys), function
            else:
                self.fault(f"{c_name} is not in the Pythonic layer", table, name)

    def gives_only_this(self, function: Function) -> bool:
        match [result.made_by for result in function.results]:
            case [results.Wrapped(of=of)] | [results.Nullable(value=results.Wrapped(of=of))]:
                return of == self.handle.type
        return False

    def whole_setters(self) -> list[tuple[str, Function]]:
        """Those named as the Create function is, but for words like 4d; the most general first."""
        if self.create is None or self.create.parameters:
            return []
        noun = [word for word in self.create.name.split("_") if word != "create"]
        found = []
        for function in self.having("set"):
            words = function.name.split("_")
            if noun == [word for word in words if word != "set" and not _VARIANT.fullmatch(word)]:
                found.append(([word for word in words if _VARIANT.fullmatch(word)], function))
        found.sort(key=lambda pair: _generality(pair[0]), reverse=True)
        return [("from_" + "_".join(variant or ["v1"]), function) for variant, function in found]

    def constructors(
        self, general: list[tuple[str, Function]], named: list[tuple[str, Function]]
    ) -> Iterator[Constructor]:
        create, spec = self.create, self.handle.spec
        if create and self.gives_only_this(create):
            self.take("__init__")
            yield Constructor("__init__", create, general[0][1] if general else None)
            yield from (Constructor(n, create, f) for n, f in general[1:] if self.take(n))
        elif spec.create and self.handle.create:
            self.fault(f"{spec.create} does not give just a {self.handle.name} in Python", "create")
        for name, setter in named:
            can_be_blank = create and self.gives_only_this(create)
            if create and can_be_blank and self.take(name):
                yield Constructor(name, create, setter)
                if setter.symbol.c_name in self.own and all(p.default for p in create.parameters):
                    continue
            needs = "a free name, the handle first, and a Create function with no parameters"
            self.fault(f"a setter needs {needs}", "setters", name)
        for name, other in self.named("constructors", spec.constructors):
            if self.gives_only_this(other) and self.take(name):
                yield Constructor(name, other)
            else:
                needs = f"a free name, and a function that gives just a {self.handle.name}"
                self.fault(f"a constructor needs {needs}", "constructors", name)

    def getter(self, setter: Function, name: str) -> Getter | None:
        """One that tells the parameter; of several, the one named most like the setter."""
        words = set(setter.name.split("_"))
        found = [
            Getter(name, function, position)
            for function in self.having("get")
            for position, result in enumerate(function.results)
            if len(function.parameters) == 1 and result.name == name
        ]
        return min(found, key=lambda g: len(words ^ set(g.function.name.split("_"))), default=None)

    def properties(self, whole: list[Function]) -> Iterator[Getter | Recalled]:
        if self.create:
            said = self.functions.bound[self.handle.create].remembered
            yield from (Recalled(p.name, p) for p in self.create.parameters if p.name in said)
        partial = sorted(self.having("set"), key=lambda function: function.name, reverse=True)
        remembered = []
        for setter in (*whole, *partial) if whole else ():
            for parameter in setter.parameters[1:]:
                if getter := self.getter(setter, parameter.name):
                    yield getter
                elif setter is whole[0]:
                    yield Recalled(parameter.name, parameter)
                    remembered.append(parameter.name)
        for setter in (each for each in whole if remembered and each.parameters):
            target, *rest = (parameter.name for parameter in setter.parameters)
            snapshots = self.functions.bound[setter.symbol.c_name].snapshots
            values = tuple((name, snapshots[name]) for name in rest if name in remembered)
            rule = rules.Remember(Variable(target), values)
            self.remembering[setter.symbol.c_name] = replace(setter, rules=(*setter.rules, rule))

    def attributes(self) -> tuple[Attribute, ...]:
        if not self.handle.spec.properties:
            return ()
        own = [each for each in self.own.values() if isinstance(each, Function)]
        if not (found := list(attribute_properties(self.scope, own))):
            self.fault("`properties` needs functions that set and get an `attribute`", "properties")
        for each in (each for each in found if each.name in {*self.taken, "self", "cls"}):
            self.fault(f"{each.c_name} cannot be the property {each.name}; rename it", "properties")
            found = [other for other in found if other is not each]
        return tuple(each for each in found if self.take(each.name))

    def method_name(self, function: str) -> str:
        words = function.split("_")
        # Further on, as in `memcpy_to_array`, the same word is part of what the function does.
        for word in self.words if self.words[0] in words[:2] else ():
            if word in words:
                words.remove(word)
        return escaped("_".join(words))

    def methods(self, aliases: Mapping[str, list[str]]) -> Iterator[Alias | Forward]:
        prefix = "_".join([*self.words, ""])
        for bound in self.related:
            function, candidates = bound.function, _receivers(bound)
            receivers = [name for name, type_ in candidates if type_ == self.handle.type]
            is_own = function.symbol.c_name in self.own
            # Or it is named after the class, with its handle further on.
            is_named = function.name.startswith(prefix) and len(receivers) == 1
            if not is_own and (not is_named or bound.declared[candidates[0][0]]):
                continue
            for name in map(self.method_name, (function.name, *aliases.get(function.name, ()))):
                if not self.take(name):
                    continue
                # mypy does not take a function of any stream for a method of one class.
                if is_own and not self.handle.spec.stream:
                    yield Alias(name, function)
                else:
                    yield Forward(name, function, receivers[0])

    def build(self, aliases: Mapping[str, list[str]]) -> Class:
        handle, spec = self.handle, self.handle.spec
        general, named = self.whole_setters(), list(self.named("setters", spec.setters))
        constructors = tuple(self.constructors(general, named))
        whole = [function for _, function in general + named]
        properties = tuple(each for each in self.properties(whole) if self.take(each.name))
        forwards, same = [], []
        for method in list(self.methods(aliases)):
            function = method.function
            if isinstance(method, Forward):
                forwards.append(method)
            # In a class body, an earlier method would hide this file's function of the same name.
            elif isinstance(function, Destroy) and function.name in self.taken - {method.name}:
                forwards.append(Forward(method.name, function, function.parameter))
            else:
                same.append(method)
        attributes = self.attributes()
        self.check_keys()
        return Class(
            handle.name,
            handle.c_name,
            handle.tag,
            extra(self.source, spec.base, *self.keys, "base") if spec.base else None,
            spec.stream,
            spec.kernel,
            spec.in_context,
            spec.queues,
            spec.synchronizes,
            self.create if general and constructors else None,
            tuple(_taking(each, attributes) for each in constructors),
            (*properties, *attributes),
            tuple(forwards),
            tuple(same),
            self.source.header.comments.get(handle.tag, ""),
        )

    def check_keys(self) -> None:
        spec = self.handle.spec
        if spec.describes and not spec.base:
            self.fault("`describes` needs a `base` that has `_describe()`", "describes")
        if spec.kernel and not spec.base and "get_param_info" not in self.taken:
            self.fault("`kernel` needs a method that is called get_param_info", "kernel")
        if spec.queues and not spec.base and not {"get_stream", "set_stream"} <= self.taken:
            self.fault("`queues` needs methods that are called get_stream and set_stream", "queues")
        for position, name in enumerate(spec.host):
            keys = *self.keys, "host", position
            if not (found := self.source.function(name)) or not self.function(found.name):
                self.findings.append(self.source.unmatched(name, self.functions.bound, keys))
            elif not self.functions.bound[found.name].releases:
                self.findings.append(Fault(f"{name} creates no {self.handle.c_name}", keys))
        used = {word for bound in self.related for word in bound.function.name.split("_")}
        for word in (word for word in spec.words if word not in used):
            self.fault(f"no function of {self.handle.name} has the word {word}", "words")


def _taking(constructor: Constructor, attributes: Iterable[Attribute]) -> Constructor:
    if constructor.name != "__init__":
        return constructor
    own = {each.name for each in constructor.parameters}
    return replace(constructor, attributes=tuple(a for a in attributes if a.name not in own))


def _foreign_keys(handle: HandleType) -> Iterable[Finding]:
    for key in ("setters", "constructors", "aliases", "words", "base", "properties"):
        if getattr(handle.spec, key):
            text = f"`{key}` has no effect, since {handle.name} is another library's class"
            yield Fault(text, ("handles", handle.c_name, key), versioned=True)


def build_classes(scope: Scope, functions: Functions) -> Classes:
    types_, source, claims = scope.types, scope.types.source, Claims(functions.owners)
    related: dict[types.Type | None, list[Bound]] = {}
    for bound in functions.bound.values():
        for type_ in dict.fromkeys(type_ for _, type_ in _receivers(bound)):
            related.setdefault(type_, []).append(bound)
    others: dict[str, list[str]] = {}
    for alias, target in functions.aliases.items():
        others.setdefault(target, []).append(alias)
    classes, aliases = [], {}
    remembering: dict[str, Function] = {}
    for handle in types_.handles.by_name.values():
        if handle.name in types_.imported:
            if not types_.imported[handle.name].package:
                claims.findings += _foreign_keys(handle)
            continue
        builder = _Builder(scope, handle, functions, related.get(handle.type, []))
        classes.append(builder.build(others))
        remembering |= builder.remembering
        claims.findings += builder.findings
        for alias in handle.spec.aliases:
            if claims.take(source.identifier(alias, *builder.keys, "aliases"), handle.c_name):
                aliases[alias] = handle.name
    offered = (extra(source, each, "exports") for each in source.spec.exports)
    exports = tuple(each for each in offered if claims.take(each.name, "the spec's exports"))
    findings = tuple(claims.findings)
    return Classes(tuple(classes), remembering, aliases, exports, claims.owners, findings)

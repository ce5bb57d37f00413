"""Gives each parameter its role: by inference, then the spec's patterns, then its exceptions."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from fnmatch import translate

from .. import ir
from ..errors import suggest
from .context import Context
from .handles import made_by, pointee

RESULT = "return"

# Each word, and whether it takes an argument: never, always or either way.
NEVER, ALWAYS, EITHER = (False,), (True,), (False, True)
VOCABULARY = {
    **dict.fromkeys("in out inout value address text path device host memory".split(), NEVER),
    **dict.fromkeys("optional flag scalar consumed transient registered".split(), NEVER),
    **dict.fromkeys("unregistered reused raw".split(), NEVER),
    **dict.fromkeys("length atleast count measured copied bytes holds size span".split(), ALWAYS),
    **dict.fromkeys("unit element on_device fixed default keep share attribute".split(), ALWAYS),
    **dict.fromkeys(
        "options arguments once as also pad name ready explain within moves remember".split(),
        ALWAYS,
    ),
    **dict.fromkeys("described scale owned callback".split(), EITHER),
}


@dataclass(frozen=True)
class Role:
    words: dict[str, str] = field(default_factory=dict)
    rule: str = "inferred from the C type"
    keys: tuple[str, ...] = ()  # where the spec says so
    exception: bool = False

    def __contains__(self, word: str) -> bool:
        return word in self.words

    def get(self, word: str, default: str = "") -> str:
        return self.words.get(word) or default

    def any(self, *words: str) -> str:
        return next((word for word in words if word in self.words), "")

    def __str__(self) -> str:
        return " ".join(f"{k}({v})" if v else k for k, v in self.words.items())


def _parse(context: Context, text: str, keys: tuple[str, ...]) -> dict[str, str]:
    words, rest = {}, text.removeprefix("+").strip()
    while rest:
        if not (found := re.match(r"\w+", rest)) or found[0] not in VOCABULARY:
            word = found[0] if found else rest
            raise context.file.error(f"unknown role {word!r}{suggest(word, VOCABULARY)}", *keys)
        start = end = found.end()
        depth = 0
        while end < len(rest) and (depth or (end == start and rest[end] == "(")):
            depth += (rest[end] == "(") - (rest[end] == ")")
            end += 1
        argument = rest[start + 1 : end - 1].strip() if end > start else ""
        if depth or bool(argument) not in VOCABULARY[found[0]]:
            wanted = "no argument" if VOCABULARY[found[0]] == NEVER else "(an argument)"
            raise context.file.error(f"the role {found[0]} takes {wanted}", *keys)
        words[found[0]], rest = argument, rest[end:].strip()
    return words


class Globs:
    """Space-separated globs, each of which has to match something."""

    def __init__(self, text: str, flags: int = 0) -> None:
        self.globs = text.split()
        # Most are plain names, which need no regular expression compiled for them.
        self._names = {glob for glob in self.globs if glob.isidentifier() and not flags}
        self._wild = [glob for glob in self.globs if glob not in self._names]
        choices = "|".join(f"(?P<_{i}>{translate(glob)})" for i, glob in enumerate(self._wild))
        self._pattern = re.compile(choices, flags) if choices else None
        self.used: set[str] = set()

    def find(self, *names: str) -> str:
        for name in names:
            if name in self._names:
                return name
            if self._pattern and (found := self._pattern.match(name)):
                return self._wild[int(str(found.lastgroup)[1:])]
        return ""

    def among(self, names: Collection[str]) -> list[str]:
        """The names that match."""
        wild = filter(self._pattern.match, names) if self._pattern else ()
        return [*(name for name in self._names if name in names), *wild]

    def unused(self) -> list[str]:
        return [glob for glob in self.globs if glob not in self.used]


@dataclass
class _Rule:
    functions: Globs
    parameters: Globs
    types: list[str]
    adds: bool
    role: Role


def parameter_names(signature: ir.Signature) -> list[str]:
    return [each.name or f"arg{position}" for position, each in enumerate(signature.parameters)]


def _rules(context: Context) -> Iterable[_Rule]:
    keys: tuple[str, ...]
    for pattern in context.spec.patterns:
        keys = "patterns", pattern.role
        said = {"function": pattern.function, "parameter": pattern.parameter, "type": pattern.type}
        rule = "pattern " + ", ".join(f"{k} = {v}" for k, v in said.items() if v not in ("*", ""))
        role = Role(_parse(context, pattern.role, keys), rule, keys)
        types = [each.strip() for each in pattern.type.split("|") if each.strip()]
        adds = pattern.role.startswith("+")
        yield _Rule(Globs(pattern.function), Globs(pattern.parameter), types, adds, role)
    for function, entries in context.spec.functions.items():
        shared = Globs(function)
        for parameter, text in entries.items():
            keys = "functions", function, parameter
            role = Role(_parse(context, text, keys), f"exception for {function}", keys, True)
            yield _Rule(shared, Globs(parameter), [], text.startswith("+"), role)


def _spellings(context: Context, type_: ir.Type) -> tuple[str, str]:
    """The type as written, and with what it points to reduced to a class such as `<enum>`."""
    pointer = ir.resolve(type_)
    if context.handle_of(type_) or not isinstance(pointer, ir.Pointer):
        return ir.spell(type_), ""
    target = ir.resolve(pointer.target)
    kind = {ir.Scalar: "number", ir.EnumType: "enum", ir.RecordType: "record"}.get(type(target))
    if isinstance(target, ir.Scalar) and target.size == 1:
        kind = None  # far more often a buffer
    kind = "handle" if context.handle_of(pointer.target) else kind
    return ir.spell(type_), f"{'const ' * pointer.const}<{kind}> *"


def _infer(context: Context, function: ir.Function, parameter: ir.Parameter) -> Role:
    if (target := pointee(parameter.type)) is None or context.handle_of(parameter.type):
        return Role()
    spelled, general = _spellings(context, ir.resolve(parameter.type))
    if isinstance(ir.resolve(target), ir.Signature):
        return Role({"callback": ""})
    if parameter.array:
        fixed = parameter.length is not None and general.startswith("const")
        return Role({"length": str(parameter.length)} if fixed else {})
    if spelled == "const char *":
        return Role({"text": ""})
    if general == "const <record> *":
        return Role({"in": ""})
    handle = context.handle_of(target)
    if handle and handle.destroy and general == "<handle> *" and creates(context, function):
        return Role({"out": "", "owned": ""}, "inferred from Create and Destroy")
    return Role()


def creates(context: Context, function: ir.Function) -> bool:
    return "create" in context.words.lower(function.name) and len(made_by(context, function)) < 2


def assign_roles(context: Context) -> dict[str, dict[str, Role]]:
    """For each function, the role of each parameter and of the result."""
    rules, assigned = list(_rules(context)), {}
    spelled = {*context.header.functions, *context.plain.values()}
    positions: dict[str, set[int]] = {name: set() for name in spelled}
    for position, rule in enumerate(rules):
        for name in rule.functions.among(spelled):
            positions[name].add(position)
    for c_name, function in context.header.functions.items():
        names = parameter_names(function.signature)
        parameters = dict(zip(names, function.signature.parameters, strict=True))
        roles = {name: _infer(context, function, each) for name, each in parameters.items()}
        roles[RESULT] = Role()
        spellings = {name: _spellings(context, each.type) for name, each in parameters.items()}
        plain = context.plain.get(c_name, c_name)
        for position in sorted(positions[c_name] | positions[plain]):
            rule = rules[position]
            for name, role in roles.items():
                if name == RESULT and RESULT not in rule.parameters.globs:
                    continue
                if rule.types and not _has_type(rule, parameters.get(name), spellings.get(name)):
                    continue
                if (found := rule.parameters.find(name)) and not _is_settled(role, rule):
                    rule.functions.used.add(rule.functions.find(c_name, plain))
                    rule.parameters.used.add(found)
                    roles[name] = _merged(role, rule.role) if rule.adds else rule.role
        assigned[c_name] = roles
    _report_unused(context, rules)
    return assigned


def _has_type(rule: _Rule, parameter: ir.Parameter | None, spelled: tuple[str, str] | None) -> bool:
    if parameter is None or spelled is None:
        return False
    return spelled[0] in rule.types or (spelled[1] in rule.types and not parameter.array)


def _is_settled(role: Role, rule: _Rule) -> bool:
    """No pattern takes a Create function's handle away from its caller."""
    return not role.keys and "owned" in role and not rule.role.exception and not rule.adds


def _merged(earlier: Role, later: Role) -> Role:
    rule = f"{earlier.rule}; {later.rule}" if earlier.keys else later.rule
    return Role(earlier.words | later.words, rule, later.keys, earlier.exception or later.exception)


def _report_unused(context: Context, rules: list[_Rule]) -> None:
    functions = {*context.header.functions, *context.header.renames}
    reported: set[int] = set()
    for rule in rules:
        keys = rule.role.keys
        matching = rule.functions.among(functions) if rule.parameters.unused() else []
        if id(rule.functions) not in reported and (rule.functions.used or not matching):
            for glob in rule.functions.unused():
                context.unmatched(glob, functions, *keys[:2])
        reported.add(id(rule.functions))
        for glob in rule.parameters.unused() if matching else ():
            found = [
                context.header.functions.get(context.header.renames.get(f, f)) for f in matching
            ]
            known = {name for f in found if f for name in parameter_names(f.signature)}
            context.unmatched(glob, known, f"{keys[0]} ({keys[1]})", *keys[1:2])

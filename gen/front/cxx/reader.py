"""Reads the classes in three rounds: which there are, what is in them, and which calls compile."""

import os
import re
import struct
from collections.abc import Iterator
from dataclasses import astuple, replace
from typing import Any

from clang.cindex import CursorKind, TypeKind

from ... import ir, run_time, thunks
from ...errors import InputError
from ...spec.schema import Cxx
from ..c import Request
from ..c.select import select
from . import operators
from .c_types import NotC
from .constants import defined, evaluate
from .declarations import Declarations, is_c_function, qualified
from .dialect import Dialect
from .layouts import Layouts, bases
from .members import Finder, is_floating, nested
from .parser import Unit, is_kernel
from .spelling import CLASSES, key_of, pathless

_TYPES = (CursorKind.TYPEDEF_DECL, CursorKind.TYPE_ALIAS_DECL, CursorKind.ENUM_DECL)
_UNBOUND = {
    CursorKind.FUNCTION_TEMPLATE: "a member template",
    CursorKind.CLASS_TEMPLATE: "a member template",
    CursorKind.USING_DECLARATION: "a using-declaration",
}


def _visible(type_: Any, inherited: str | None) -> Iterator[Any]:
    """What is declared in a class, and in the bases that its Python class does not inherit."""
    for base, _, public in bases(type_):
        if public and key_of(base) != inherited:
            yield from _visible(base, None)
    yield from nested(type_)


def _questions(key: str, layouts: Layouts) -> Iterator[tuple[str, str, str]]:
    """For each nested name: what it is, its name, and a line that asks about it as `{}`."""
    value = (
        "using {0} = decltype(%s::%s); enum {0}_whole : long long {{ {0}_i = (long long)%s::%s }}; "
        "enum {0}_real : long long {{ {0}_f = __builtin_bit_cast(long long, (double)%s::%s) }};"
    )
    for child in _visible(layouts.types[key], layouts.records[key].base):
        name = child.spelling
        constants = [c for c in child.get_children() if c.kind == CursorKind.ENUM_CONSTANT_DECL]
        if child.kind in _TYPES + CLASSES and not child.is_anonymous():
            # Naming a member makes the compiler instantiate a scoped enum.
            use = f" static_assert(sizeof({{0}}::{constants[0].spelling}));" if constants else ""
            yield "type", name, f"using {{0}} = {key}::{name};{use}"
        if child.kind == CursorKind.ENUM_DECL and not child.is_scoped_enum():
            yield from (("value", c.spelling, value % ((key, c.spelling) * 3)) for c in constants)
        elif child.kind == CursorKind.VAR_DECL:
            yield "value", name, value % ((key, name) * 3)
        elif child.kind in _UNBOUND:
            yield "unbound", child.displayname, _UNBOUND[child.kind]
    needed = f"__is_constructible({key}) && !__is_trivially_constructible({key})"
    yield "default", "", f"enum {{0}} {{{{ {{0}}_i = {needed} }}}};"


def _expression(kernel: str) -> str:
    """`name(types)` chooses among overloads."""
    if overload := re.fullmatch(r"(\w[^(]*)(\(.*\))", kernel.strip().removeprefix("::")):
        return f"static_cast<void (*){overload[2]}>(::{overload[1]})"
    return kernel


def _first_value(cursor: Any) -> int:
    return int(next(c for c in cursor.get_children() if c.kind.is_declaration()).enum_value)


class _Reader:
    def __init__(self, request: Request, wanted: Cxx, dialect: Dialect, preprocessed: str) -> None:
        self.request, self.subject = request, request.headers[0]
        self.wanted, self.dialect, self.preprocessed = wanted, dialect, preprocessed
        self.skipped: list[ir.Skipped] = []
        self.calls = [(name, text) for name, texts in wanted.functions.items() for text in texts]
        self.asked_for = len(self.calls)  # the calls after these are guesses, and may fail
        self.lines = [
            f"using type_{i} = {spelled}; static_assert(sizeof(type_{i}));"
            for i, spelled in enumerate(wanted.types.values())
        ]
        self.lines += [
            f"using kernel_{i} = decltype(+{_expression(text)});"
            for i, text in enumerate(wanted.kernels.values())
        ]

    def parse(self, lines: list[str]) -> tuple[Unit, dict[str, Any], Layouts]:
        unit = Unit(self.lines + lines, self.dialect, self.subject)
        declared, layouts = unit.declared(), Layouts()
        for index, (name, spelled) in enumerate(self.wanted.types.items()):
            if index in unit.refused:
                raise InputError(f"{self.subject}: {name} = {spelled}: {unit.refused[index]}")
            type_ = declared[f"type_{index}"].underlying_typedef_type.get_canonical()
            if type_.kind not in (TypeKind.RECORD, TypeKind.ENUM):
                raise InputError(f"{self.subject}: {name} = {spelled}: not a class or an enum")
            layouts.add(type_) if type_.kind == TypeKind.RECORD else layouts.convert(type_)
        needed = self.outside(unit, declared, layouts).types.uninstantiated
        uses = dict.fromkeys(f"static_assert(sizeof({key}));" for key in needed)
        if not lines and (added := [each for each in uses if each not in self.lines]):
            self.lines += added
            return self.parse([])
        return unit, declared, layouts

    def binds_all(self, cursors: list[Any]) -> bool:
        """Whether the header's plain types and macros are bound too, as a C header's are."""
        return not (self.wanted.types or self.wanted.functions) or any(map(is_c_function, cursors))

    def outside(self, unit: Unit, declared: dict[str, Any], layouts: Layouts) -> Declarations:
        found, cursors = Declarations(layouts), list(unit.within(self.dialect.bound))
        if not self.wanted.types and not self.wanted.functions:
            found.add_classes(cursors)
        with_c = self.binds_all(cursors)
        for cursor in cursors:
            found.add(cursor, with_c)
        for index, (name, text) in enumerate(self.wanted.kernels.items()):
            try:
                if reason := unit.refused.get(len(self.wanted.types) + index):
                    raise NotC(reason)
                uses = (each.referenced for each in declared[f"kernel_{index}"].walk_preorder())
                if (kernel := next(filter(is_kernel, filter(None, uses)), None)) is None:
                    raise NotC("not a kernel")
                found.kernel(name, kernel, _expression(text))
                found.skipped.pop(qualified(kernel), None)
            except NotC as reason:
                raise InputError(f"{self.subject}: {name} = {text}: {reason}") from None
        for _, text in self.calls:
            found.skipped.pop(text.partition("(")[0].removeprefix("::"), None)
        return found

    def with_macros(self, header: ir.Header, unit: Unit) -> ir.Header:
        bound, versions = self.dialect.bound, self.request.version_macros
        if not self.binds_all(list(unit.within(bound))):
            return header
        macros = {
            name: macro
            for name, macro in defined(self.preprocessed).items()
            if name in versions or os.path.abspath(macro.location.path) in bound
        }
        known = {*header.functions, *header.typedefs}
        bodies = {name: m.body.strip() for name, m in macros.items() if m.parameters is None}
        renames = {name: body for name, body in bodies.items() if body in known and body != name}
        others = {name: macro for name, macro in macros.items() if name not in renames}
        answers = list(evaluate(others, lambda lines: Unit(lines, self.dialect, self.subject)))
        values = {each.name: each for each in answers if isinstance(each, ir.Constant)}
        parts = [values.pop(name).value for name in versions if name in values]
        return replace(
            header,
            constants={**header.constants, **values},
            renames=renames,
            skipped=(*header.skipped, *(e for e in answers if isinstance(e, ir.Skipped))),
            version=tuple(each for each in parts if isinstance(each, int)),
        )

    def function_lines(self) -> list[str]:
        """For each call with argument types: a declaration of its parameters, and its result."""
        names = " ".join(f"using {name} = type_{i};" for i, name in enumerate(self.wanted.types))
        lines = []
        for index, (_, text) in enumerate(self.calls):
            callee, _, rest = text.partition("(")
            lines.append(
                f"struct call_{index} {{ {names} static void cubind_f({rest}; "
                "template <class... cubind_A> static auto cubind_g(void (*)(cubind_A...)) -> "
                f"decltype({callee}(cubind_arg<std::remove_reference_t<cubind_A>>(0)...)); }}; "
                f"using result_{index} = decltype(call_{index}::cubind_g(call_{index}::cubind_f));"
                if rest
                else ""
            )
        return lines

    def functions(
        self, unit: Unit, declared: dict[str, Any], finder: Finder
    ) -> Iterator[ir.Member]:
        for cursor in operators.plain(unit, finder.layouts):
            yield from finder.variants(cursor, "", cursor.spelling, cursor.result_type)
        for index, (name, text) in enumerate(self.calls):
            callee, _, rest = text.partition("(")
            if reason := unit.refused.get(len(self.lines) + index):
                if index < self.asked_for:
                    raise InputError(f"{self.subject}: {text}: {reason}")
                self.skipped.append(ir.Skipped(text, f"does not compile: {reason}"))
                continue
            if rest:
                inside = declared[f"call_{index}"].get_children()
                shape = next(each for each in inside if each.spelling == "cubind_f")
                found = [(shape, declared[f"result_{index}"].underlying_typedef_type)]
            else:
                plain = (c for c in unit.find(callee) if c.kind == CursorKind.FUNCTION_DECL)
                found = [
                    (cursor, cursor.result_type) for cursor in plain if cursor.canonical == cursor
                ]
            if not found:
                raise InputError(
                    f"{self.subject}: no function {callee}; a template needs its arguments"
                )
            for cursor, result in found:
                for member in finder.variants(cursor, "", callee, result):
                    display = f"{callee}({member.display.partition('(')[2]}"
                    yield replace(member, name=name, display=display)

    def guess_operators(self, unit: Unit, layouts: Layouts) -> None:
        for key, cursor, alike in operators.templated(unit, layouts):
            name, count = cursor.spelling, len(list(cursor.type.argument_types()))
            if alike:
                self.calls.append((name, f"{name}({', '.join([f'const {key} &'] * count)})"))
            elif name not in self.wanted.functions:
                reason = "a template; a spec can name its calls"
                self.skipped.append(ir.Skipped(f"{cursor.displayname} for {key}", reason))

    def read(self) -> ir.Header:
        unit, _, layouts = self.parse([])
        self.guess_operators(unit, layouts)
        asked = [(k, *each) for k in layouts.types for each in _questions(k, layouts)]
        self.skipped += [
            ir.Skipped(f"{k}::{n}", why) for k, what, n, why in asked if what == "unbound"
        ]
        asked = [each for each in asked if each[1] != "unbound"]
        lines = self.function_lines()
        first = len(self.lines) + len(lines)
        lines += [line.format(f"q{index}") for index, (*_, line) in enumerate(asked)]
        unit, declared, layouts = self.parse(lines)
        finder = Finder(layouts, self.skipped)
        classes = {
            key: ir.Class(list(finder.of_class(key)), tuple(layouts.vtables[key]))
            for key in layouts.types
        }
        for index, (key, what, name, _) in enumerate(asked):
            if first + index in unit.refused:
                if name:
                    reason = "not a type or a constant number"
                    self.skipped.append(ir.Skipped(f"{key}::{name}", reason))
            elif what != "default":
                self.answer(classes[key], what, name, declared, f"q{index}", layouts)
            elif _first_value(declared[f"q{index}"]):  # perhaps one that the compiler supplies
                signature = ir.Signature(ir.RecordType(key), ())
                made = ir.Member(ir.CONSTRUCTOR, f"{key}()", signature, key)
                classes[key].members.append(made)
        functions = list(self.functions(unit, declared, finder))
        dropped = self.vet([functions, *(cls.members for cls in classes.values())])
        lacking = finder.made_on_device | ir.constructed_by(dropped if self.dialect.is_cuda else ())
        classes |= {key: replace(classes[key], lacks_a_constructor=True) for key in lacking}
        typedefs = {}
        for index, name in enumerate(self.wanted.types):
            type_ = layouts.convert(declared[f"type_{index}"].underlying_typedef_type)
            typedefs[name] = ir.Typedef(name, ir.Location(self.subject, 0), type_)
        found = self.outside(unit, declared, layouts)
        rest = self.with_macros(found.header(), unit)
        keys = {
            *(t.type.key for t in typedefs.values() if isinstance(t.type, ir.RecordType)),
            *found.classes,
        }
        skipped = (ir.Skipped(*map(pathless, astuple(s))) for s in (*self.skipped, *rest.skipped))
        header = replace(
            rest,
            records={**layouts.records, **rest.records},
            enums=(*layouts.enums.values(), *rest.enums),
            skipped=tuple(dict.fromkeys(skipped)),
            files=self.dialect.bound,
            classes=classes,
            overloads=tuple(functions),
            cxx_keys=frozenset({*layouts.records, *layouts.enums}),
            spellings={**rest.spellings, **{key: key for key in sorted(keys) if "(" not in key}},
            sources=tuple(unit.included()),
            has_cuda=self.dialect.is_cuda,
        )
        header = select(header, self.request, frozenset())
        others = {name: each for name, each in header.typedefs.items() if name not in typedefs}
        return replace(header, typedefs=typedefs | others)

    @staticmethod
    def answer(
        cls: ir.Class, what: str, name: str, declared: dict[str, Any], tag: str, layouts: Layouts
    ) -> None:
        type_ = declared[tag].underlying_typedef_type
        if what == "type":
            cls.types[name] = layouts.convert(type_)
        elif is_floating(type_):
            (real,) = struct.unpack("d", struct.pack("q", _first_value(declared[f"{tag}_real"])))
            cls.constants[name] = layouts.convert(type_), real
        else:
            converted, whole = layouts.convert(type_), _first_value(declared[f"{tag}_whole"])
            unsigned = isinstance(converted, ir.Scalar) and converted.kind == "uint"
            cls.constants[name] = converted, whole % (1 << 64) if unsigned else whole

    def vet(self, groups: list[list[ir.Member]]) -> list[ir.Member]:
        """Take out each call that does not compile, as members of template instances may not."""
        taken: list[ir.Member] = []
        while members := [member for group in groups for member in group]:
            lines = [
                f"void cubind_f{i}({thunks.PARAMETERS}) {{ {statement} }}"
                for i, statement in enumerate(map(thunks.statement, members))
            ]
            # A template's error is reported for its first use alone, hence the loop.
            if not (refused := Unit(lines, self.dialect, self.subject).refused):
                break
            taken += (members[index] for index in refused)
            for index, reason in sorted(refused.items()):
                self.skipped.append(
                    ir.Skipped(members[index].display, f"does not compile: {reason}")
                )
            dropped = {id(members[index]) for index in refused}
            for group in groups:
                group[:] = [member for member in group if id(member) not in dropped]
        return taken


def read_header(request: Request, wanted: Cxx, dialect: Dialect, preprocessed: str) -> ir.Header:
    header = _Reader(request, wanted, dialect, preprocessed).read()
    folders = [os.path.dirname(path) for path in request.headers] + list(request.includes)
    inside = tuple(os.path.join(os.path.abspath(folder), "") for folder in folders if folder)
    ours = os.path.abspath(run_time.PRELUDE)
    sources = tuple(p for p in header.sources if p.startswith(inside) and p != ours)
    sources += tuple(each for each in dialect.above if each not in sources)
    return replace(header, sources=sources)

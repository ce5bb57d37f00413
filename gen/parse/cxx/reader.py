"""Reads the classes in three rounds: which there are, what is in them, and which calls compile."""

import os
import re
from collections.abc import Iterator
from dataclasses import astuple, replace
from typing import Any

from clang.cindex import CursorKind, TypeKind

from ... import ir, run_time
from ...errors import InputError
from ...spec.schema import Cxx
from .. import cuda
from ..c import Request
from ..c.select import select
from . import calls, operators, statics
from .c_types import NotC, is_like_c
from .constants import defined, evaluate
from .declarations import NOT_LISTED, Declarations, is_c_function, is_function, is_inline
from .dialect import Dialect
from .lookup import lookup
from .members import Finder
from .parser import Unit, is_kernel
from .records import Layouts, bases
from .scopes import CLASSES, Names, qualified
from .spelling import key_of, pathless


def _expression(kernel: str) -> str:
    """`name(types)` chooses among overloads."""
    if overload := re.fullmatch(r"(\w[^(]*)(\(.*\))", kernel.strip().removeprefix("::")):
        return f"static_cast<void (*){overload[2]}>(::{overload[1]})"
    return kernel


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

    def unit(self, lines: list[str]) -> Unit:
        return Unit(lines, self.dialect, self.subject)

    def parse(self, lines: list[str]) -> tuple[Unit, dict[str, Any], Layouts]:
        unit = self.unit(self.lines + lines)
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
        cursors = unit.bound
        found = Declarations(layouts, cursors)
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
        if not self.wanted.functions:
            found.skipped = {name: why for name, why in found.skipped.items() if why != NOT_LISTED}
        return found

    def with_macros(self, header: ir.Header, unit: Unit) -> ir.Header:
        bound, versions = self.dialect.bound, self.request.version_macros
        if not self.binds_all(unit.bound):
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
        answers = list(evaluate(others, self.unit))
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

    def operands(self, unit: Unit, layouts: Layouts) -> dict[str, Any]:
        """The classes, and the header's structs that are bound as C's."""
        cursors = unit.bound
        whole = (c for c in cursors if c.kind in CLASSES and c.is_definition() and is_like_c(c))
        structs = {key_of(c.type): c.type for c in whole} if self.binds_all(cursors) else {}
        return layouts.types | {key: each for key, each in structs.items() if key not in cuda.SMALL}

    def functions(
        self, unit: Unit, declared: dict[str, Any], finder: Finder
    ) -> Iterator[ir.Member]:
        for cursor in operators.plain(unit, self.operands(unit, finder.layouts)):
            yield from finder.variants(
                cursor, cursor.spelling, "", cursor.spelling, cursor.result_type
            )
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
                for member in finder.variants(cursor, name, "", callee, result):
                    yield replace(member, display=f"{callee}({member.display.partition('(')[2]}")

    def inline_functions(self, unit: Unit, finder: Finder) -> list[ir.Member]:
        """The header's own, with the other overloads of their names."""
        cursors = [each for each in unit.bound if is_function(each) and not is_kernel(each)]
        name_of, members = Names(cursors, unit.bound), list[ir.Member]()
        names = {name_of(each) for each in cursors if is_inline(each)}
        declared = {each.canonical.hash: each for each in cursors}  # the last has every default
        for cursor in (each for each in declared.values() if name_of(each) in names):
            name, callee = name_of(cursor), qualified(cursor)
            reporting = finder if is_inline(cursor) else Finder(finder.layouts, [])
            for each in reporting.variants(cursor, name, "", f"::{callee}", cursor.result_type):
                refusal = each.refusal or ("" if is_inline(cursor) else "it is not inline")
                display = f"{callee}({each.display.partition('(')[2]}"
                members.append(replace(each, display=display, refusal=refusal))
        return members

    def guess_operators(self, unit: Unit, layouts: Layouts) -> None:
        for key, cursor, alike in operators.templated(unit, layouts.types):
            name, count = cursor.spelling, len(list(cursor.type.argument_types()))
            if alike:
                self.calls.append((name, f"{name}({', '.join([f'const {key} &'] * count)})"))
            elif name not in self.wanted.functions:
                reason = "a template; a spec can name its calls"
                self.skipped.append(ir.Skipped(f"{cursor.displayname} for {key}", reason))

    def cls(self, key: str, finder: Finder) -> ir.Class:
        layouts = finder.layouts
        type_, parent = layouts.types[key], layouts.records[key].base
        others = ((key_of(base), at) for base, at, public in bases(type_) if public)
        inherited = lookup(layouts.types[parent]) if parent else {}
        self.skipped += statics.unbound(key, layouts)
        return ir.Class(
            list(finder.of_class(key)),
            tuple(layouts.vtables[key]),
            tuple(each for each in others if each[0] != parent),
            tuple(name for name in lookup(type_, parent) if name in inherited),
        )

    def callable(self, groups: list[list[ir.Member]]) -> list[ir.Member]:
        """Marks or takes out those that clang will not call. Returns the marked ones."""
        changes = calls.checked([member for group in groups for member in group], self.unit)
        for member, refused in changes.items():
            reason = refused.refusal if refused else "its arguments lead C++ to another overload"
            self.skipped.append(ir.Skipped(member.display, reason))
        for group in groups:
            group[:] = filter(None, [changes.get(member, member) for member in group])
        return list(filter(None, changes.values()))

    def read(self) -> ir.Header:
        unit, _, layouts = self.parse([])
        self.guess_operators(unit, layouts)
        asked = [each for key in layouts.types for each in statics.questions(key, layouts)]
        lines = self.function_lines()
        first = len(self.lines) + len(lines)
        lines += [each.line(f"q{index}") for index, each in enumerate(asked)]
        unit, declared, layouts = self.parse(lines)
        finder = Finder(layouts, self.skipped)
        classes = {key: self.cls(key, finder) for key in layouts.types}
        unspellable = set()
        for index, each in enumerate(asked):
            if first + index not in unit.refused:
                statics.answer(each, f"q{index}", declared, classes[each.key], layouts)
            elif not each.name:
                unspellable.add(each.key)
            else:
                name = f"{ir.as_scope(each.key)}::{each.name}"
                self.skipped.append(ir.Skipped(name, "not a type or a constant number"))
                classes[each.key].statics.append(each.name)
        functions = list(self.functions(unit, declared, finder))
        if not self.wanted.functions:
            as_in_c = {*self.outside(unit, declared, layouts).types.spellings.values()}
            functions += self.inline_functions(unit, finder)
            # That an inline function takes a C enum does not rename its members.
            layouts.enums = {key: e for key, e in layouts.enums.items() if key not in as_in_c}
        dropped = self.callable([functions, *(cls.members for cls in classes.values())])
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
            spellings={**rest.spellings, **{key: key for key in sorted(keys - unspellable)}},
            sources=tuple(unit.included()),
            standard=self.dialect.standard,
            has_cuda=self.dialect.is_cuda,
        )
        header = select(header, self.request, frozenset())
        others = {name: each for name, each in header.typedefs.items() if name not in typedefs}
        return replace(header, typedefs=typedefs | others)


def read_header(request: Request, wanted: Cxx, dialect: Dialect, preprocessed: str) -> ir.Header:
    header = _Reader(request, wanted, dialect, preprocessed).read()
    folders = [os.path.dirname(path) for path in request.headers] + list(request.includes)
    inside = tuple(os.path.join(os.path.abspath(folder), "") for folder in folders if folder)
    ours = os.path.abspath(run_time.PRELUDE)
    sources = tuple(p for p in header.sources if p.startswith(inside) and p != ours)
    sources += tuple(each for each in dialect.above if each not in sources)
    return replace(header, sources=sources)

"""Parses the headers followed by lines of our own, and tells which lines the compiler refuses."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from clang import cindex
from clang.cindex import CursorKind

from ...errors import InputError
from .dialect import Dialect
from .scopes import declared_in, namespaces
from .spelling import declaration_of

FILE = "cubindgen-probe.cpp"
_PRELUDE = (
    "#include <memory>\n#include <new>\n#include <ostream>\n#include <string>\n"
    "namespace cubind_thunks { template <class T> T &cubind_arg(void *p) { return *(T *)p; }\n"
)
_FIRST_LINE = _PRELUDE.count("\n") + 1

# The shim is built against the system's C++ library, so that is the one to read.
cindex.Config.libcxx_dir = None

FUNCTIONS = (
    *(CursorKind.FUNCTION_DECL, CursorKind.FUNCTION_TEMPLATE, CursorKind.CXX_METHOD),
    *(CursorKind.CONSTRUCTOR, CursorKind.DESTRUCTOR, CursorKind.CONVERSION_FUNCTION),
)
# CUDA declares C's functions again for the device. clang then goes on with one of the two.
_REDECLARED = re.compile(r"__host__ .* cannot overload __host__|non-constexpr declaration of")


def _attributes(cursor: Any) -> set[Any]:
    """Those that are written, and not the ones that clang gives to whatever is constexpr."""
    return {each.kind for each in cursor.get_children() if each.kind.is_attribute()}


def is_kernel(cursor: Any) -> bool:
    return CursorKind.CUDAGLOBAL_ATTR in _attributes(cursor)


def is_for_device(cursor: Any) -> bool:
    found = _attributes(cursor)
    places = CursorKind.CUDADEVICE_ATTR, CursorKind.CUDACONSTANT_ATTR, CursorKind.CUDASHARED_ATTR
    return not found.isdisjoint(places) and CursorKind.CUDAHOST_ATTR not in found


def _cannot_change_a_layout(unit: Any, place: Any) -> bool:
    """Whether it is in the body of a function that no type can depend on."""
    cursor, outermost = cindex.Cursor.from_location(unit, place), None
    while cursor is not None and cursor.kind != CursorKind.TRANSLATION_UNIT:
        outermost = cursor if cursor.kind in FUNCTIONS else outermost
        cursor = cursor.semantic_parent
    parts = outermost.get_children() if outermost else ()
    bodies = (each.extent for each in parts if each.kind == CursorKind.COMPOUND_STMT)
    if not outermost or not any(b.start.offset <= place.offset <= b.end.offset for b in bodies):
        return False
    return not re.search(r"\b(constexpr|auto)\b", declaration_of(outermost))


class Unit:
    """`lines` stand in a namespace of ours. `refused` has the reason for each bad one."""

    def __init__(self, lines: list[str], dialect: Dialect, subject: str) -> None:
        self.is_cuda, self._files = dialect.is_cuda, dialect.bound
        source = _PRELUDE + "\n".join(lines) + "\n}\n"
        arguments = [os.fsencode(flag) for flag in (*dialect.flags, "-ferror-limit=0")]
        files = [(FILE, source), *dialect.stubs]
        try:
            self.unit = cindex.Index.create().parse(FILE, arguments, files)
        except cindex.TranslationUnitLoadError:
            raise InputError(f"{subject}: libclang cannot read it") from None
        self.refused: dict[int, str] = {}
        for diagnostic in self.unit.diagnostics:
            if diagnostic.severity >= cindex.Diagnostic.Error:
                self._blame(diagnostic, len(lines), subject)

    def _blame(self, diagnostic: Any, count: int, subject: str) -> None:
        places = [each.location for each in (diagnostic, *diagnostic.children)]
        ours = [p.line - _FIRST_LINE for p in places if p.file and p.file.name == FILE]
        is_fatal = diagnostic.severity == cindex.Diagnostic.Fatal
        # clang is stricter with device code than nvcc, and lacks some of its built-in functions.
        if self.is_cuda and not ours and not is_fatal and places[0].file:
            if _REDECLARED.match(diagnostic.spelling) or _cannot_change_a_layout(
                self.unit, places[0]
            ):
                return
        # After any other error in a header, even a size cannot be trusted.
        if not ours or not 0 <= ours[0] < count or is_fatal:
            where = f"{places[0].file.name}:{places[0].line}" if places[0].file else subject
            raise InputError(f"{where}: {diagnostic.spelling}")
        self.refused.setdefault(ours[0], diagnostic.spelling)

    @cached_property
    def top(self) -> list[Any]:
        return list(self.unit.cursor.get_children())

    @cached_property
    def bound(self) -> list[Any]:
        """The declarations of the bound files that are outside classes and functions."""
        return list(self._within(self.top))

    def _within(self, cursors: Iterable[Any]) -> Iterator[Any]:
        for cursor in cursors:
            if (file := cursor.location.file) and os.path.abspath(file.name) in self._files:
                if cursor.kind in (CursorKind.NAMESPACE, CursorKind.LINKAGE_SPEC):
                    yield from self._within(cursor.get_children())
                else:
                    yield cursor

    def declared(self) -> dict[str, Any]:
        """The cursors of our own lines, by name."""
        *_, ours = (each for each in self.top if each.kind == CursorKind.NAMESPACE)
        return {cursor.spelling: cursor for cursor in ours.get_children()}

    def find(self, qualified: str) -> list[Any]:
        """Every declaration of a name such as `ns::f`."""
        *scope, name = qualified.removeprefix("::").split("::")
        return declared_in(self.unit, tuple(scope)).get(name, [])

    def neighbours(self, declaration: Any) -> Iterator[Any]:
        """Every declaration in the namespace that holds this one."""
        scope = declared_in(self.unit, namespaces(declaration))
        return (cursor for cursors in scope.values() for cursor in cursors)

    def included(self) -> list[str]:
        return sorted({os.path.abspath(each.include.name) for each in self.unit.get_includes()})

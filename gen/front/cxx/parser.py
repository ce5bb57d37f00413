"""Parses the headers followed by lines of our own, and tells which lines the compiler refuses."""

import os
from collections.abc import Iterator
from typing import Any

from clang import cindex

from ...errors import InputError

FILE = "cubindgen-probe.cpp"
_PRELUDE = (
    "#include <memory>\n#include <new>\n#include <ostream>\n#include <string>\n"
    "namespace cubind_thunks { template <class T> T &cubind_arg(void *);\n"
)
_FIRST_LINE = _PRELUDE.count("\n") + 1

# The shim is built against the system's C++ library, so that is the one to read.
cindex.Config.libcxx_dir = None


class Unit:
    """`lines` stand in a namespace of ours. `refused` has the reason for each bad one."""

    def __init__(self, lines: list[str], flags: list[str], subject: str) -> None:
        source = _PRELUDE + "\n".join(lines) + "\n}\n"
        arguments = [os.fsencode(flag) for flag in (*flags, "-ferror-limit=0")]
        try:
            self.unit = cindex.Index.create().parse(FILE, arguments, [(FILE, source)])
        except cindex.TranslationUnitLoadError:
            raise InputError(f"{subject}: libclang cannot read it") from None
        self.refused: dict[int, str] = {}
        for diagnostic in self.unit.diagnostics:
            if diagnostic.severity >= cindex.Diagnostic.Error:
                self._blame(diagnostic, len(lines), subject)

    def _blame(self, diagnostic: Any, count: int, subject: str) -> None:
        places = [each.location for each in (diagnostic, *diagnostic.children)]
        ours = [p.line - _FIRST_LINE for p in places if p.file and p.file.name == FILE]
        # After an error in a header, even a size cannot be trusted.
        if not ours or not 0 <= ours[0] < count or diagnostic.severity == cindex.Diagnostic.Fatal:
            where = f"{places[0].file.name}:{places[0].line}" if places[0].file else subject
            raise InputError(f"{where}: {diagnostic.spelling}")
        self.refused.setdefault(ours[0], diagnostic.spelling)

    def declared(self) -> dict[str, Any]:
        """The cursors of our own lines, by name."""
        *_, ours = self.unit.cursor.get_children()
        return {cursor.spelling: cursor for cursor in ours.get_children()}

    def find(self, qualified: str) -> Iterator[Any]:
        """Every declaration of a name such as `ns::f`."""
        scopes = [self.unit.cursor]
        for name in qualified.removeprefix("::").split("::"):
            scopes = [c for scope in scopes for c in scope.get_children() if c.spelling == name]
        return iter(scopes)

    def neighbours(self, declaration: Any) -> list[Any]:
        """Every declaration in the namespace that holds this one."""
        names: list[str] = []
        while (
            declaration := declaration.semantic_parent
        ).kind != cindex.CursorKind.TRANSLATION_UNIT:
            if declaration.kind == cindex.CursorKind.NAMESPACE:
                names.insert(0, declaration.spelling)
        scopes = self.find("::".join(names)) if names else [self.unit.cursor]
        return [child for scope in scopes for child in scope.get_children()]

    def included(self) -> list[str]:
        return sorted({os.path.abspath(each.include.name) for each in self.unit.get_includes()})

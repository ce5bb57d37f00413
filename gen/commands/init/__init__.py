"""Drafts a spec from what a header states. Whatever would be a guess is left as a comment.

names    prefixes, the status type and the handles
stated   the roles that Doxygen comments and gcc's attributes give
lines    the draft's text
"""

import os
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ... import bind, ir, pipeline
from ...errors import InputError, about
from ...inputs import targets
from ...model.library import Library
from ...resolve.roles import assign_roles
from ...shim.sources import locate
from ...spec.file import MAX_BYTES, from_text
from ...spec.schema import FORMAT
from . import names, stated
from .lines import BLANK, Line, entry, note, table, text_of

_SYSTEM = "/usr/include/"
_NOT_C = ".hpp", ".hh", ".hxx", ".cuh", ".toml"
_MOST_ROUNDS = 4


def _header(given: str, path: Path) -> str:
    found = os.path.abspath(given)
    if not os.path.exists(given):
        return f"<{given}>"
    if found.startswith(_SYSTEM):
        return f"<{found.removeprefix(_SYSTEM)}>"
    return os.path.relpath(os.path.realpath(found), path.parent.resolve())


def _top(given: list[str], options: targets.Options, path: Path) -> Iterator[Line]:
    yield note("A draft. What the header states is switched on, and the rest is in comments.")
    yield entry("format", FORMAT)
    yield entry("header", _header(given[0], path))
    if further := [_header(each, path) for each in given[1:]]:
        yield entry("headers", further)
    for key in ("pkg_config", "defines", "only", "allow", "deny", "shim", "comments"):
        if value := getattr(options, key):
            yield entry(key, value)
    if options.library or not options.pkg_config:
        yield from table("library")
        file = targets.library_file(options)
        yield entry("file", file or f"lib{options.name}.so", is_on=bool(file))


class _Draft:
    def __init__(self, target: targets.Target, header: ir.Header, path: Path) -> None:
        self.target, self.header, self.path = target, header, path

    def named(self, lines: list[Line]) -> bind.Named:
        spec, file = from_text(self.path, text_of(lines))
        return bind.name(bind.Source(self.target.name, self.header, spec, file, pinned=False))

    def bound(self, lines: list[Line]) -> Library:
        named = self.named(lines)
        return bind.bind_c(named, [named], "", lambda: locate(self.target, self.header))

    def checked(self, lines: list[Line]) -> list[Line]:
        """With every role switched off that the generator would object to."""
        for _ in range(_MOST_ROUNDS):
            report = self.bound(lines).report
            remarks = (r for r in report.misfits + report.faults if "not Pythonic" not in r.text)
            wrong = {each.line - 1 for each in remarks if lines[each.line - 1].is_on}
            if not (wrong := {number for number in wrong if lines[number].is_role}):
                break
            lines = [replace(e, is_on=False) if i in wrong else e for i, e in enumerate(lines)]
        return lines

    def lines(self, top: list[Line]) -> list[Line]:
        own = names.own_files(self.header, self.target.request.headers)
        top += names.prefixes(self.header, own, self.target.name)
        top += names.status(self.named(top).source, own)
        top += names.renames(self.named(top))
        top += names.handles(self.named(top))
        named, report = self.named(top), self.bound(top).report
        roles = assign_roles(named.source, named.handles)
        raw_only = {each.name: each.reason for each in report.raw_only}
        skipped = {each.name for each in report.skipped}
        functions = []
        for name, function in self.header.functions.items():
            lines = stated.roles(named, function, roles.of[name], raw_only.get(name, ""))
            if name not in skipped and (found := list(lines)):
                functions += [BLANK, note(function.prototype), *found]
        callbacks = [
            entry((each.name, each.text), f"length({each.length})", is_on=False)
            for each in stated.callback_lengths(named.source)
        ]
        return self.checked(
            [
                *top,
                *([*table("callbacks"), *callbacks] if callbacks else []),
                *([*table("functions"), *functions[1:]] if functions else []),
            ]
        )


def write(given: list[str], options: targets.Options, path: Path) -> str:
    """Returns what to tell the user."""
    if os.path.lexists(path):
        raise InputError(f"{path}: it exists, and init overwrites nothing")
    if other := next((each for each in given if each.lower().endswith(_NOT_C)), ""):
        raise InputError(f"{other}: init takes a C header")
    targets.check_name(path.stem, f"{path}: the file's name,")
    target = targets.from_headers(given, replace(options, comments=True))
    header = pipeline.read(target, lambda text: None)
    if not options.only and (only := names.apart_from_cuda(header, target.request.headers)):
        return write(given, replace(options, only=only), path)
    try:
        lines = _Draft(target, header, path).lines(list(_top(given, options, path)))
        if len(data := text_of(lines).encode()) > MAX_BYTES:
            lines = [
                note("A draft, with no room for its comments."),
                *(e for e in lines if e.is_on),
            ]
            data = text_of(lines).encode()
    except UnicodeEncodeError:
        raise InputError(f"{path}: a spec is UTF-8, and a path or option here is not") from None
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("xb")
    try:
        with about(path), file:
            file.write(data)
    except OSError:
        path.unlink()
        raise
    stated_, open_ = (sum(e.is_role and e.is_on is on for e in lines) for on in (True, False))
    command = ["cubindgen", "generate", str(path), "--name", "bindings"]
    command += (f"-I{folder}" for folder in options.includes)
    return f"wrote {path}: {stated_} roles stated, {open_} to fill in; then: {shlex.join(command)}"

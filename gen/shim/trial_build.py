"""Builds a C++ shim as its users will, and leaves out each call that g++ refuses."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from .. import cache, ir, run_time
from ..errors import InputError
from ..inputs.targets import Target
from ..parse.compiler import Compiler
from ..render.render import render_thunks
from . import prebuild
from .sources import locate

_THUNK = re.compile(r"\bcubind_f(\d+)\(")
_CAUSE = re.compile(
    r"(?:[Ee]rror: (?:call to '\w+' declared with attribute error: )?|(?=undefined ref))(.*)"
)
_MISMATCH = "the header has changed"  # as in templates/shim.cpp.j2


class _Trial:
    def __init__(self, target: Target, header: ir.Header) -> None:
        self.subject, self.sources = target.request.headers[0], locate(target, header)
        self.asserted = {
            t: header.records[k] for k, t in header.spellings.items() if k in header.records
        }

    def complaints(self, members: Sequence[ir.Member]) -> tuple[str, dict[int, str]]:
        """The first, which is empty if the shim builds, and those that point at a member."""
        text = render_thunks(members, self.asserted)
        try:
            prebuild.compile_shim("", {"_shim.cpp": text, **self.sources.copied}, self.sources)
        except run_time.module("errors").LibraryError as error:
            output = getattr(error, "output", None)
            if output is None:
                raise InputError(f"{self.subject}: {error}".replace(":  ", ": ")) from None
            return self._blame(output, text.split("\n"))
        return "", {}

    def _blame(self, output: str, lines: list[str]) -> tuple[str, dict[int, str]]:
        """g++ says where it came from, and then what is wrong."""
        first, blamed, suspect = "", dict[int, str](), None
        for line in (each for each in output.splitlines() if ": note: " not in each):
            place = re.search(r"_shim\.cpp:(\d+):", line)
            source = lines[int(place[1]) - 1] if place else ""
            if found := _THUNK.search(source) or _THUNK.search(line):
                suspect = int(found[1])
            if (cause := _CAUSE.search(line)) and "ld returned" not in line:
                if _MISMATCH in line and "static assertion" in line:
                    name = re.findall(r"sizeof\((.*?)\) ==", source)[0]
                    first = f"{_MISMATCH}: {name}"
                first = first or cause[1]
                if suspect is not None:
                    blamed.setdefault(suspect, cause[1])
                suspect = None
        return first or output.strip().partition("\n")[0] or "the compiler failed", blamed

    def refused(self, members: list[ir.Member], is_sound: bool = False) -> dict[ir.Member, str]:
        """`is_sound` says that the headers are known to compile by themselves."""
        first, blamed = self.complaints(members)
        if first.startswith(_MISMATCH):
            name = first.partition(": ")[2]
            raise InputError(f"{self.subject}: clang and g++ lay out {name} differently")
        if not first:
            return {}
        if blamed:
            found = {members[i]: f"does not compile with g++: {why}" for i, why in blamed.items()}
            return found | self.refused([m for m in members if m not in found], is_sound)
        if not is_sound and (cause := self.complaints([])[0]):
            return dict.fromkeys(members, f"g++ cannot compile the header: {cause}")
        if len(members) == 1:
            return {members[0]: f"does not compile with g++: {first}"}
        middle = len(members) // 2
        return self.refused(members[:middle], True) | self.refused(members[middle:], True)


def _try_calls(target: Target, header: ir.Header) -> ir.Header:
    members = [*header.overloads, *(m for cls in header.classes.values() for m in cls.members)]
    members = [each for each in members if not each.refusal]
    # A shim that builds as plain C++ needs none of CUDA's headers that its own do not include.
    if header.has_cuda and _Trial(target, header).complaints(members)[0]:
        header = replace(header, needs_cuda=True)
    elif header.has_cuda:
        return header
    refused = _Trial(target, header).refused(members)
    lacking = ir.constructed_by(refused)

    def marked(member: ir.Member) -> ir.Member:
        return replace(member, refusal=refused.get(member, member.refusal))

    classes = {
        key: replace(
            cls,
            members=list(map(marked, cls.members)),
            lacks_a_constructor=cls.lacks_a_constructor or key in lacking,
        )
        for key, cls in header.classes.items()
    }
    skipped = (ir.Skipped(each.display, refused[each]) for each in members if each in refused)
    return replace(
        header,
        classes=classes,
        overloads=tuple(map(marked, header.overloads)),
        skipped=(*header.skipped, *skipped),
    )


def without_refused_calls(target: Target, header: ir.Header) -> ir.Header:
    with tempfile.TemporaryDirectory(prefix="cubindgen-") as work:
        identity = Compiler(Path(work), target.request.headers[0], "CXX", "g++").identity()
    recipe = run_time.prelude(), render_thunks([], {}), run_time.module("cxx.shim").Shim.compiling
    facts = header.classes, header.overloads, header.records, locate(target, header), recipe
    refused = cache.remember(
        lambda: _try_calls(target, header), repr(facts), repr(header.skipped), identity
    )
    keys = "classes", "overloads", "skipped", "needs_cuda"
    return replace(header, **{key: getattr(refused, key) for key in keys})

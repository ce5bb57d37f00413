"""Leaves out what a C header declares for a CUDA device, and tells a header that is not C."""

import os
import re
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from ... import ir
from .. import cuda
from .preprocess import Request, Source

_COMMENT_OR_DIRECTIVE = re.compile(
    r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|^[ \t]*#(?:\\\r?\n|[^\n])*""",
    re.DOTALL | re.MULTILINE,
)
_ONLY_IN_CXX = re.compile(
    r"""^\s*(?:#\s*include\s*<\w+>|(?:namespace|class|using)\s+\w|template\s*<)""", re.MULTILINE
)
_PLACES = {"__device__", "__constant__", "__shared__", "__managed__"}
_KERNEL = "a kernel; --cxx, or a [cxx] table, gives it a launcher"


def text_of(path: str) -> str:
    return os.fsdecode(Path(path).read_bytes()) if os.path.isfile(path) else ""


def _reason(before: str, source: Source) -> str:
    """From the text before a name, since in C these words are defined away."""
    words = re.findall(r"\w+", before)
    for word in words:
        if word in source.macros:
            words += set(re.findall(r"\w+", source.macros[word].body)).difference(words)
    if "__global__" in words:
        return _KERNEL
    return ir.FOR_DEVICE if _PLACES.intersection(words) and "__host__" not in words else ""


def without_device_code(header: ir.Header, source: Source) -> ir.Header:
    if source.macros.keys().isdisjoint({"__global__", *_PLACES}):
        return header
    declared: dict[str, ir.Function | ir.Variable] = {**header.functions, **header.variables}
    reasons = {}
    for path in dict.fromkeys(each.location.path for each in declared.values()):
        text = _COMMENT_OR_DIRECTIVE.sub(lambda found: "\n" * found[0].count("\n"), text_of(path))
        starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        for name, each in declared.items():
            if each.location.path == path and 0 < each.location.line <= len(starts):
                pattern = re.compile(rf"\b{re.escape(name)}\b")
                if found := pattern.search(text, starts[each.location.line - 1]):
                    first = max(text.rfind(mark, 0, found.start()) for mark in ";}") + 1
                    reasons[name] = _reason(text[first : found.start()], source)
    return replace(
        header,
        functions={name: f for name, f in header.functions.items() if not reasons.get(name)},
        variables={name: v for name, v in header.variables.items() if not reasons.get(name)},
        skipped=(*header.skipped, *(ir.Skipped(*each) for each in reasons.items() if each[1])),
    )


def seems_cxx(request: Request, stderr: str) -> bool:
    """After the C compiler has refused it."""
    if re.search(
        r"before string constant|error: \w+: No such file|name '__(half|nv_bfloat16)", stderr
    ):
        return True
    blamed = re.findall(r"^(.*?):\d+:(?:\d+:)? (?:fatal )?error", stderr, re.MULTILINE)
    texts = map(text_of, (*request.headers, *blamed[:1]))
    return any(_ONLY_IN_CXX.search(text) or cuda.is_used_in(text) for text in texts)

"""Divides a library's functions into files, so that a program loads little more than it uses."""

import re
from collections.abc import Iterable

from ..identifiers import escaped
from ..model.functions import Function
from ..model.library import Topic
from ..resolve.findings import Fault, Finding
from ..resolve.source import Source
from ..resolve.tables import unmatched
from ..spec.globs import Globs

_LONGEST_NAME = 60


def _of_header(file: str) -> str:
    name = "_".join(re.findall(r"[a-z0-9]+", file.rsplit(".", 1)[0].lower()))[:_LONGEST_NAME]
    return escaped(name if name[:1].isalpha() else f"header_{name}", ())


def build_topics(
    source: Source, functions: Iterable[Function]
) -> tuple[tuple[Topic, ...], list[Finding]]:
    """A later entry of [topics] wins. A function that none names goes by its header's name."""
    declared = source.header.functions
    spelled = {**{name: name for name in declared}, **{v: k for k, v in source.plain.items()}}
    chosen: dict[str, str] = {}
    findings: list[Finding] = []
    for name, globs in source.spec.topics.items():
        keys = "topics", name
        if not re.fullmatch(rf"[a-z]\w{{0,{_LONGEST_NAME}}}", name, re.ASCII):
            raise source.file.error(f"{name!r} cannot be the name of a topic", *keys)
        chosen |= {spelled[each]: escaped(name, ()) for each in Globs(globs).among(spelled)}
        findings += unmatched(source, globs, spelled, keys)
    topics: dict[str, list[Function]] = {}
    for function in functions:
        c_name = function.symbol.c_name
        name = chosen.get(c_name) or _of_header(declared[c_name].location.file)
        topics.setdefault(name, []).append(function)
    for name in (name for name in source.spec.topics if escaped(name, ()) not in topics):
        findings.append(Fault(f"no function is left for the topic {name}", ("topics", name), True))
    return tuple(Topic(name, tuple(each)) for name, each in topics.items()), findings

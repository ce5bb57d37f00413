"""Sorts the findings of all passes into errors, warnings and the lines of the report."""

from collections.abc import Iterable, Sequence

from .. import ir
from ..errors import InputError
from ..model.library import Remark, Report
from .findings import Fault, Finding, Misfit, RawOnly, Skipped
from .source import Source

_MOST_SHOWN = 20


def messages(source: Source, remarks: Iterable[Remark], label: str = "") -> list[str]:
    return [f"{source.file.path}:{each.line}: {label}{each.text}" for each in remarks]


def refuse(lines: Sequence[str]) -> None:
    if len(lines) > _MOST_SHOWN:
        lines = [*lines[:_MOST_SHOWN], f"and {len(lines) - _MOST_SHOWN} more"]
    if lines:
        raise InputError("\n".join(lines))


def build_report(source: Source, summary: str, findings: Iterable[Finding]) -> Report:
    skipped, raw_only = list(source.header.skipped), []
    misfits: dict[Remark, None] = {}
    faults: dict[Remark, None] = {}
    for finding in findings:
        match finding:
            case Skipped(name=name, reason=reason):
                skipped.append(ir.Skipped(name, reason))
            case RawOnly(name=name, reason=reason):
                raw_only.append(ir.Skipped(name, reason))
            case Misfit(text=text, keys=keys) | Fault(text=text, keys=keys) if source.file.text:
                is_fault = isinstance(finding, Fault) and (source.pinned or not finding.versioned)
                (faults if is_fault else misfits)[Remark(source.file.line(keys), text)] = None
    if source.pinned:
        refuse(messages(source, misfits))
    return Report(
        f"{summary}; {len(skipped)} skipped.",
        tuple(skipped),
        tuple(raw_only),
        source.file.path.name,
        tuple(sorted(misfits, key=lambda remark: remark.line)),
        tuple(sorted(faults, key=lambda remark: remark.line)),
    )

"""Sorts the findings of all passes into errors, warnings and the lines of the report."""

from collections.abc import Iterable, Sequence

from .. import ir
from ..errors import InputError
from ..model.library import Remark, Report
from ..resolve.findings import Caution, Fault, Finding, Misfit, RawOnly, Skipped, Uncovered
from ..resolve.source import Source

_MOST_SHOWN = 20


def messages(remarks: Iterable[Remark], label: str = "") -> list[str]:
    return [f"{each.path}:{each.line}: {label}{each.text}" for each in remarks]


def own_misfits(misfits: Iterable[Remark]) -> list[Remark]:
    """An included spec is for more than these headers, so it need not fit them."""
    return [each for each in misfits if not each.is_included]


def refuse(lines: Sequence[str]) -> None:
    if len(lines) > _MOST_SHOWN:
        lines = [*lines[:_MOST_SHOWN], f"and {len(lines) - _MOST_SHOWN} more"]
    if lines:
        raise InputError("\n".join(lines))


def _sorted(remarks: Iterable[Remark]) -> tuple[Remark, ...]:
    return tuple(sorted(dict.fromkeys(remarks), key=lambda each: (each.path.name, each.line)))


def build_report(source: Source, summary: str, findings: Iterable[Finding]) -> Report:
    skipped, raw_only, cautions, uncovered = list(source.header.skipped), [], [], []
    misfits: list[Remark] = []
    faults: list[Remark] = []
    for finding in findings:
        match finding:
            case Skipped(name=name, reason=reason):
                skipped.append(ir.Skipped(name, reason))
            case RawOnly(name=name, reason=reason):
                raw_only.append(ir.Skipped(name, reason))
            case Caution(name=name, reason=reason):
                cautions.append(ir.Skipped(name, reason))
            case Uncovered(name=name, reason=reason):
                uncovered.append(ir.Skipped(name, reason))
            case Misfit(about=name) if name and name in source.header.minor:
                continue
            case Misfit(text=text, keys=keys) | Fault(text=text, keys=keys) if source.file.text:
                path, line = source.file.place(keys)
                remark = Remark(path, line, text, is_included=path != source.file.path)
                is_exact = source.pinned and not remark.is_included
                is_fault = isinstance(finding, Fault) and (is_exact or not finding.versioned)
                (faults if is_fault else misfits).append(remark)
    if source.pinned:
        refuse(messages(own_misfits(dict.fromkeys(misfits))))
    return Report(
        f"{summary}; {len(skipped)} skipped.",
        tuple(skipped),
        tuple(raw_only),
        _sorted(misfits),
        _sorted(faults),
        tuple(cautions),
        tuple(uncovered),
    )

"""Runs the contenders in turns, so that a change in the machine's speed touches all alike."""

import os
import statistics
import timeit
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple


class Row(NamedTuple):
    title: str
    ours: str
    peer: str = ""
    theirs: str = ""
    operator: str = ""  # PyTorch's own


def with_bytecode(folder: Path | str) -> dict[str, str]:
    """An environment in which all contenders compile their modules once, as an install does."""
    return os.environ | {"PYTHONPYCACHEPREFIX": str(folder), "PYTHONDONTWRITEBYTECODE": ""}


def medians(samplers: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    samples: dict[str, list[float]] = {name: [] for name in samplers}
    for _ in range(rounds + 1):
        for name, sample in samplers.items():
            samples[name].append(sample())
    return {name: statistics.median(found[1:]) for name, found in samples.items()}


def show(title: str, found: Mapping[str, float], unit: str, target: str = "") -> None:
    """The first entry is ours."""
    print(f"\n{title} (target: {target})" if target else f"\n{title}")
    ours = next(iter(found.values()))
    for position, (name, value) in enumerate(found.items()):
        ratio = f"  {ours / value:6.2f}x" if position else ""
        print(f"  {name:44} {value:9.3f} {unit}{ratio}")


def _samplers(
    contenders: Mapping[str, str], names: dict[str, Any], number: int, settle: Callable[[], object]
) -> dict[str, Callable[[], float]]:
    def sampler(statement: str) -> Callable[[], float]:
        timer = timeit.Timer(statement, globals=names)

        def sample() -> float:
            settle()
            return timer.timeit(number) / number * 1e6

        return sample

    return {name: sampler(each) for name, each in contenders.items()}


def statements(
    title: str,
    target: str,
    contenders: Mapping[str, str],
    names: dict[str, Any],
    number: int,
    settle: Callable[[], object] = lambda: None,
) -> None:
    show(title, medians(_samplers(contenders, names, number, settle), 201), "µs", target)


def calls(
    title: str, contenders: Mapping[str, str], names: dict[str, Any], settle: Callable[[], object]
) -> None:
    """One line, in µs. So few calls in a round that the device's queue does not fill."""
    (_, ours), *others = medians(_samplers(contenders, names, 100, settle), 31).items()
    ratios = (f"{name} {value:.2f} ({ours / value:.2f}x)" for name, value in others)
    print(f"  {title:40} {ours:7.2f}  {'  '.join(ratios)}")

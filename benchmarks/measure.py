"""Runs the contenders in turns, so that a change in the machine's speed touches all alike."""

import os
import statistics
import timeit
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any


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


def statements(
    title: str,
    target: str,
    contenders: Mapping[str, str],
    names: dict[str, Any],
    number: int,
    settle: Callable[[], object] = lambda: None,
) -> None:
    def sampler(statement: str) -> Callable[[], float]:
        timer = timeit.Timer(statement, globals=names)

        def sample() -> float:
            settle()
            return timer.timeit(number) / number * 1e6

        return sample

    show(title, medians({k: sampler(v) for k, v in contenders.items()}, 201), "µs", target)

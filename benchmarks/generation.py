"""The generator's time and memory, its compiler's included."""

import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import ctypesgen  # noqa: F401

from . import measure, peers

CUBINDGEN = [sys.executable, "-m", "cubindgen"]
# A process of its own, because a child's peak memory starts from its parent's.
METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], capture_output=True).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(status, used.ru_utime + used.ru_stime, used.ru_maxrss, time.perf_counter() - start)
"""
Cost = tuple[float, float, float]


def cost(command: list[str], work: Path, cold: bool = True, expected: int = 0) -> Cost:
    """CPU seconds, the largest process's MiB, and seconds on the clock."""
    if cold:
        for made in ("cache", "generated"):
            shutil.rmtree(work / made, ignore_errors=True)
    environment = measure.with_bytecode(work / "bytecode") | {
        "CUBINDGEN_CACHE_DIR": str(work / "cache")
    }
    printed = subprocess.check_output(
        [sys.executable, "-S", "-c", METER, *command], cwd=work, env=environment
    )
    status, seconds, kib, elapsed = map(float, printed.split())
    assert status == expected, command
    return seconds, kib / 1024, elapsed


def compare(
    title: str,
    targets: tuple[str, str],
    commands: dict[str, list[str]],
    work: Path,
    rounds: int = 11,
) -> None:
    costs = [[cost(command, work) for command in commands.values()] for _ in range(rounds + 1)][1:]
    for column, (what, unit) in enumerate((("CPU time", "s"), ("memory", "MiB"))):
        found = {
            name: statistics.median(each[i][column] for each in costs)
            for i, name in enumerate(commands)
        }
        measure.show(f"{title}, {what}", found, unit, targets[column])


def multiplied(copies: int, work: Path) -> list[str]:
    """cuda.h so many times over, each copy with names of its own."""
    text = (peers.CUDA / "cuda.h").read_text(errors="replace")
    own = re.compile(r"\b(?!__CUDACC)(_*(?:cu|CU|NVCL|CIG|cl_|RESOURCE_ABI|_CONCAT)\w*)")
    header = work / f"times{copies}.h"
    header.write_text("".join(own.sub(rf"\1_{chr(97 + i)}", text) for i in range(copies)))
    return [*CUBINDGEN, "generate", str(header), "--no-format"]


def with_functions(count: int, work: Path) -> list[str]:
    """A header whose functions are all Pythonic, ten to a class."""
    lines = ["typedef enum { X_OK, X_BAD } x_status;"]
    for box in (f"x_box{i}" for i in range(count // 10)):
        lines += [
            f"typedef struct {box} *{box}_t; typedef struct {{ int a; float b; }} {box}_pair;",
            f"typedef enum {{ {box.upper()}_A, {box.upper()}_B }} {box}_mode;",
            f"x_status {box}_create({box}_t *made); x_status {box}_destroy({box}_t box);",
        ]
        parameters = f"{box}_t box, {box}_mode mode, int n, const char *name, {box}_pair pair"
        lines += [f"x_status {box}_do{i}({parameters});" for i in range(8)]
    (header := work / f"x{count}.h").write_text("\n".join(lines))
    return [*CUBINDGEN, "generate", str(header), "--no-format"]


def after_a_change(work: Path) -> None:
    spec = shutil.copytree(Path(__file__).parents[1] / "headers", work / "headers") / "cudnn.toml"
    original, rounds = spec.read_text(), []
    for _ in range(3):
        spec.write_text(original)
        times = [cost([*CUBINDGEN, "generate"], work)[2]]
        for command, name in (("generate", "data"), ("check", "context")):
            spec.write_text(original.replace('udata = "user_data"', f'udata = "{name}"'))
            times.append(cost([*CUBINDGEN, command], work, False, expected=command == "check")[2])
        rounds.append(times)
    cold, *warm = map(statistics.median, zip(*rounds, strict=True))
    for command, found in zip(("generate", "check"), warm, strict=True):
        measure.show(
            f"{command} after a one-line change", {"warm": found, "cold": cold}, "s", "0.33x"
        )


def run() -> None:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        commands = {
            "cubindgen generate driver --no-format": [
                *CUBINDGEN,
                "generate",
                "driver",
                "--no-format",
            ],
            "ctypesgen": peers.ctypesgen("cuda", work / "peer.py", peers.CUDA / "cuda.h"),
        }
        compare("cuda.h with nothing cached", ("1.0x", "under 100 MiB"), commands, work)
        commands = {"ten times cuda.h": multiplied(10, work), "cuda.h": multiplied(1, work)}
        compare("scaling", ("12x", "12x"), commands, work)
        commands = {f"{count:,} functions": with_functions(count, work) for count in (15000, 1500)}
        compare("scaling of the Pythonic layer", ("12x", "12x"), commands, work, rounds=3)
        after_a_change(work)

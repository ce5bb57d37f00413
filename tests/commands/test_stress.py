"""Stale and damaged caches, killed processes, full disks, threads and forks."""

import importlib.metadata
import os
import re
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ..support import python, run, write

COMMAND = [sys.executable, "-m", "cubindgen"]


def test_another_compiler_behind_the_same_command_is_noticed(tmp_path, monkeypatch):
    header = write(tmp_path / "it.h", "enum e { A }; struct s { enum e x; };")
    write(tmp_path / "cc", '#!/bin/sh\nexec gcc $MORE "$@"\n').chmod(0o755)
    monkeypatch.setenv("CC", str(tmp_path / "cc"))
    options = header, "-o", tmp_path, "--no-format"
    assert run("generate", *options)[0] == run("check", *options)[0] == 0
    monkeypatch.setenv("MORE", "-fshort-enums")
    assert run("check", *options)[0] == 1


def test_check_says_when_black_may_explain_a_difference(tmp_path):
    options = write(tmp_path / "it.h", "int f(void);"), "-o", tmp_path
    assert run("generate", *options)[0] == 0
    listing, code = tmp_path / "it/.cubindgen", tmp_path / "it/raw.py"
    write(listing, listing.read_text().replace(importlib.metadata.version("black"), "24.1.0"))
    assert run("check", *options)[0] == 0
    write(code, code.read_text() + "\n")
    status, printed = run("check", *options)
    assert status == 1 and "install black==24.1.0" in printed
    assert run("generate", *options)[0] == 0
    write(code, code.read_text() + "\n")
    assert "black" not in run("check", *options)[1].partition("out of date")[2]


def test_the_version_is_shown():
    printed = subprocess.check_output([*COMMAND, "--version"], text=True)
    assert printed == f"cubindgen {importlib.metadata.version('cubind')}\n"


@pytest.mark.parametrize("damage", [lambda d: d[:5000], lambda d: d[:999] + bytes(len(d) - 999)])
def test_a_damaged_shim_is_built_again(tmp_path, damage):
    header = write(tmp_path / "it.h", "static inline int next(int x) { return x + 1; }")
    assert run("generate", header, "--shim", "next", "-o", tmp_path, "--no-format")[0] == 0
    options = {"cwd": tmp_path, "env": os.environ | {"CUBIND_CACHE_DIR": str(tmp_path / "cache")}}
    assert python("import it; print(it.next(1))", **options).stdout == "2\n"
    (built,) = (tmp_path / "cache").iterdir()
    write(built, damage(built.read_bytes()))
    assert python("import it; print(it.next(1))", **options).stdout == "2\n"


def in_session(leader):
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, _, session = path.read_text().rpartition(")")[2].split()[:4]
        except OSError:
            continue
        if int(session) == leader != int(path.parent.name) and state != "Z":
            found.append(int(path.parent.name))
    return found


def until(condition):
    for _ in range(3000):
        if found := condition():
            return found
        time.sleep(0.02)
    raise AssertionError("it never came to pass")


@pytest.fixture
def formatting(tmp_path):
    """A run whose black never ends, and the process that is in it."""
    code = f"import os, time; open('{tmp_path}/%d.pid' % os.getpid(), 'w'); time.sleep(600)"
    write(tmp_path / "black.py", code)
    env = os.environ | {"PYTHONPATH": str(tmp_path), "CUBINDGEN_CACHE_DIR": str(tmp_path / "cache")}
    command = [*COMMAND, "generate", write(tmp_path / "it.h", "int f(void);"), "-o", tmp_path]
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, env=env, **options) as process:
        try:
            yield process, int(until(lambda: list(tmp_path.glob("*.pid")))[0].stem)
        finally:
            process.kill()
            for each in in_session(process.pid):
                os.kill(each, signal.SIGKILL)


def test_a_killed_run_leaves_no_process(formatting):
    formatting[0].kill()
    assert until(lambda: not in_session(formatting[0].pid))


def test_a_dead_worker_is_an_error_like_any_other(formatting, tmp_path):
    process, worker = formatting
    os.kill(worker, signal.SIGKILL)
    printed = process.communicate()[1]
    assert process.returncode == 2 and "ran black has died" in printed
    assert "Traceback" not in printed and not (tmp_path / "it").exists()


@pytest.mark.parametrize("command, most", [("generate", 12_000), ("init", 100)])
def test_a_write_that_fails_names_its_file_and_leaves_nothing(tmp_path, command, most):
    """A limit on the size of files stands for a full disk."""
    arguments = command, write(tmp_path / "it.h", "int f(int *x);"), "-o", tmp_path / "out"
    hard = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
    done = python(f"""
import resource, sys
from cubindgen import cli, pipeline

def read(*arguments, usual=pipeline.read):
    header = usual(*arguments)
    resource.setrlimit(resource.RLIMIT_FSIZE, ({most}, {hard}))
    return header

pipeline.read = read
sys.exit(cli.main({[*map(str, arguments), *(["--no-format"] if command == "generate" else [])]}))
""")
    assert done.returncode == 2
    assert re.search(rf"cubindgen: {tmp_path}/out/it\S+: File too large", done.stderr), done.stderr
    assert not list((tmp_path / "out").iterdir())


def test_a_fork_waits_for_another_threads_first_call():
    done = python("""
import os, sys, threading, time
from cubind import nvrtc

inside = threading.Event()

class Slow:
    def find_spec(self, name, *rest):
        if name == "cuda.pathfinder":
            inside.set()
            time.sleep(0.5)

sys.meta_path.insert(0, Slow())
threading.Thread(target=nvrtc.version).start()
inside.wait()
if not os.fork():
    __import__("signal").alarm(30)
    os._exit(nvrtc.version()[0])
print(os.waitstatus_to_exitcode(os.wait()[1]))
""")
    assert done.stdout == "13\n", done.stderr


THREADS = """
import sys, threading
from concurrent.futures import ThreadPoolExecutor
import cubind
from cubind import cublaslt, cusparse, driver, nvrtc, runtime

sys.setswitchinterval(1e-6)
start = threading.Barrier(12)
uses = [
    lambda: nvrtc.Program("").get_log() == "",
    lambda: cublaslt.MatrixLayout(0, 2, 3, 2).get_attribute(cublaslt.MatrixLayoutAttribute.LD) == 2,
    lambda: driver.LaunchConfig(gridDimX=3).gridDimX == 3 and driver.Stream.borrow(1) is not None,
    lambda: runtime.get_error_name(0) == "cudaSuccess" and runtime.raw.cudaGetErrorName(0),
    lambda: cusparse.MatDescr().get_index_base() == 0 and cusparse.DataType.R_16F,
    lambda: issubclass(cubind.DeviceMemory, cubind.Object),
]

def use(number):
    start.wait()
    return uses[number % len(uses)]()

with ThreadPoolExecutor(12) as pool:
    print(all(pool.map(use, range(12))))
"""


def test_first_use_from_many_threads():
    """`make pythons` runs this without the GIL too, where it can fail."""
    for _ in range(3):
        done = python(THREADS)
        assert done.stdout == "True\n", done.stderr

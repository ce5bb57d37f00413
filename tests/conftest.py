"""Options for the whole suite. This file is also loaded where only `cubind` is importable."""

import collections
import json
import os
from pathlib import Path

import pytest

_RETURNED = collections.defaultdict(set)


def pytest_addoption(parser):
    parser.addoption("--refresh", action="store_true", help="rewrite the golden output")
    parser.addoption("--with-torch", action="store_true", help="use PyTorch's real tensors")
    parser.addoption(
        "--count-calls",
        action="store_true",
        help="count the functions that tests call with success",
    )


def pytest_configure(config):
    if not config.getoption("--count-calls"):
        return
    from cubind._support.loading.library import Library

    resolve = Library.function

    def counting(library, symbol, *result):
        def note(returned, function, arguments):
            _RETURNED[library.package, symbol].add(not returned)
            return returned

        function = resolve(library, symbol, *result)
        function.errcheck = note  # which ctypes calls once C has returned
        return function

    Library.function = counting


def pytest_sessionfinish(session):
    if hasattr(session.config, "workeroutput"):  # under xdist
        session.config.workeroutput["returned"] = dict(_RETURNED)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    for key, found in getattr(node, "workeroutput", {}).get("returned", {}).items():
        _RETURNED[key] |= found


def _succeeded(package, name, entry):
    was_zero = _RETURNED[package, name]
    return any(was_zero) if entry["abi"].startswith("Status(") else bool(was_zero)


def pytest_terminal_summary(terminalreporter, config):
    if not config.getoption("--count-calls"):
        return
    import cubind

    for record in sorted(Path(cubind.__file__).parent.glob("*/api.json")):
        if functions := json.loads(record.read_text())["functions"]:
            package = f"cubind.{record.parent.name}"
            called = {name for name, entry in functions.items() if _succeeded(package, name, entry)}
            terminalreporter.line(f"{record.parent.name}: {len(called)} of {len(functions)} called")
            if config.getoption("verbose") > 0:
                terminalreporter.line(
                    f"  not called: {' '.join(sorted(functions.keys() - called))}"
                )


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    """One for the whole run, also under xdist. A cache that was asked for is left in place."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    for variable in ("CUBINDGEN_CACHE_DIR", "CUBIND_CACHE_DIR"):
        os.environ.setdefault(variable, str(shared / variable.lower()))

"""The part that runs within pytest. Each wrong call is noted before it is made, and after."""

import contextlib
import fcntl
import functools
import importlib
import inspect
import json
import os
import re
import signal
import threading
import warnings
from pathlib import Path

import pytest

import cubind
from cubind._support.cuda.driver import current_context, driver
from cubind._support.cuda.streams.captures import any_capture

from .wrong import is_bare_address, wrong_values

JOURNAL = Path(os.environ["SWEEP_JOURNAL"])
PASSED = JOURNAL / "passed"
# The test that is under way, outside any wrong call. If it is still there, it killed its process.
RUNNING = JOURNAL / f"running-{os.environ['SWEEP_SHARE'].partition('/')[0]}"
# What changes a device's settings or the whole process, takes managed memory, ends its argument,
# waits for a value or another rank, or runs a kernel of the test's own.
LEFT_OUT = re.compile(
    "checkpoint|coredump|managed|prefetch|discard|advise|reset|release|destroy|free|unmap|"
    "set_limit|set_flags|set_device|_config$|set_valid|enable_peer|logger|logs_|set_callback|"
    "wait_value|^launch|_capture|^ctx_(set|push|pop|create)|^init|graph_launch|^user_object|"
    "^comm_(init|split|abort)|^send|^recv"
)
_NEVER_IDLE = "test_blocking_calls_release_the_gil"  # and a sweep waits for the device
_SECONDS = 20
_RESTART = 70  # an exit status that pytest does not use
_busy, _swept = threading.Lock(), set()


def _note(journal, **facts):
    journal.write(json.dumps(facts) + "\n")
    journal.flush()


def _is_faulted():
    return current_context() and driver().cuCtxSynchronize()


def _sweep(function, entry, given, journal):
    journal.seek(0)
    begun = {json.loads(line).get("call") for line in journal}
    annotations = {name: annotation for name, annotation, _ in entry["parameters"]}
    items = [item for each in given.values() for item in (each if type(each) is list else [each])]
    tensors = [each.detach() for each in items if hasattr(each, "is_cuda")]
    contents = [each.clone() for each in tensors]
    # An array of addresses tells nothing of the memory behind them, but a list of arrays does.
    has_lists = any(
        type(each) is list and each and hasattr(each[0], "is_cuda") for each in given.values()
    )
    may_resize = has_lists or not entry["has_addresses"]
    for name, value in given.items():
        choices = wrong_values(name, value, annotations[name], may_resize)
        for position, wrong in enumerate(choices):
            if (call := f"{name} {position}") in begun or wrong is value:
                continue
            shown = "an array" if hasattr(wrong, "nbytes") else repr(wrong)[:60]
            _note(journal, call=call, state="crash", argument=f"{name}={shown}")
            signal.alarm(_SECONDS)
            with warnings.catch_warnings(action="ignore"), contextlib.suppress(Exception):
                function(**given | {name: wrong})
            is_sticky = _is_faulted()
            signal.alarm(0)
            _note(journal, call=call, state="fault" if is_sticky else "clean")
            if is_sticky:
                os._exit(_RESTART)
    for tensor, content in zip(tensors, contents, strict=True):
        with contextlib.suppress(RuntimeError):  # an expanded tensor cannot be written
            tensor.data.copy_(content)
    if {"set", "write"} & set(function.__name__.split("_")):  # the test goes on from this one
        function(**given)


def _wrapped(function, entry, key):
    signature = inspect.signature(function)
    annotations = {name: annotation for name, annotation, _ in entry["parameters"]}

    @functools.wraps(function)
    def sweeping(*arguments, **named):
        if key in _swept or _busy.locked() or threading.current_thread().name != "MainThread":
            return function(*arguments, **named)
        with _busy:
            result = function(*arguments, **named)
            bound = signature.bind(*arguments, **named)
            bound.apply_defaults()
            given = bound.arguments
            if any(is_bare_address(value, annotations[name]) for name, value in given.items()):
                return result
            if driver() and (any_capture() or _is_faulted()):
                return result
            _swept.add(key)
            with open(JOURNAL / key, "a+") as journal, contextlib.suppress(BlockingIOError):
                fcntl.flock(journal, fcntl.LOCK_EX | fcntl.LOCK_NB)
                test = RUNNING.read_text()
                RUNNING.write_text("")
                try:
                    _sweep(function, entry, given, journal)
                finally:
                    RUNNING.write_text(test)
        return result

    return sweeping


def pytest_collection_modifyitems(items):
    if test := RUNNING.read_text():
        _be_done_with(test, "killed its process")
    done = set(PASSED.read_text().splitlines()) if PASSED.exists() else set()
    first, step = map(int, os.environ["SWEEP_SHARE"].split("/"))
    suited = [item for item in items if item.name != _NEVER_IDLE]
    items[:] = [item for item in suited[first::step] if item.nodeid not in done]


def _be_done_with(test, remark=""):
    RUNNING.write_text("")
    with PASSED.open("a") as file:
        print(test, file=file)
    if remark:  # it went on with what a wrong call left behind
        with (JOURNAL / "abandoned").open("a") as file:
            print(test, remark, file=file)
        os._exit(_RESTART)


@pytest.fixture(autouse=True)
def _limited(request):
    timer = threading.Timer(3 * _SECONDS, _be_done_with, (request.node.nodeid, "did not end"))
    timer.start()
    RUNNING.write_text(request.node.nodeid)
    yield
    RUNNING.write_text("")
    timer.cancel()


def pytest_runtest_logreport(report):
    if report.failed and driver() and _is_faulted():
        _be_done_with(report.nodeid, "faulted")
    if report.when == "call" and report.passed:
        _be_done_with(report.nodeid)


def pytest_configure():
    RUNNING.touch()
    for record in Path(cubind.__file__).parent.glob("*/api.json"):
        api, library = json.loads(record.read_text()), record.parent.name
        roles = {each.get("python"): str(each.get("roles")) for each in api["functions"].values()}
        for path in record.parent.glob("_functions/[!_]*.py"):
            module = importlib.import_module(f"cubind.{library}._functions.{path.stem}")
            for name in roles.keys() & vars(module).keys():
                if not LEFT_OUT.search(name) and (library != "nvml" or "_get_" in name):
                    has_addresses = "bytes(8 *" in roles[name] or "pointers(" in roles[name]
                    entry = api["python"][name] | {"has_addresses": has_addresses}
                    setattr(module, name, _wrapped(vars(module)[name], entry, f"{library}.{name}"))

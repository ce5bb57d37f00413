"""Kernel arguments, DLPack, contexts and pointer mode, without a GPU. See tests/fake."""

from functools import partial

import pytest

from . import fake


@pytest.fixture(scope="module")
def run_cases(tmp_path_factory):
    return partial(fake.run_cases, "cases.py", fake.build(tmp_path_factory.mktemp("fake")))


def test_the_cases_pass(run_cases):
    summary = run_cases().splitlines()[-1]
    assert " passed" in summary and "skipped" not in summary


def test_only_calls_that_succeed_are_counted(run_cases):
    printed = run_cases("-v", "--count-calls", "-k", "counted").partition("\ndriver: ")[2]
    not_called = printed.splitlines()[1].split()
    assert {"cuMemAlloc_v2", "cuCtxPopCurrent_v2"} < set(not_called)
    assert "cuCtxPushCurrent_v2" not in not_called

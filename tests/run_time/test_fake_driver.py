"""Kernel arguments, DLPack, contexts and pointer mode, without a GPU. See tests/fake."""

import pytest

from .. import fake


@pytest.fixture(scope="module")
def fakes(tmp_path_factory):
    return fake.build(tmp_path_factory.mktemp("fake"))


FILES = "cases kernels structs streams tracking devices workspaces graphs memory limits first_calls"


@pytest.mark.parametrize("file", FILES.split())
def test_the_cases_pass(fakes, file):
    variables = fakes | {"FAKE_DEVICES": "2"} if file == "devices" else fakes
    summary = fake.run_cases(f"{file}.py", variables).splitlines()[-1]
    assert " passed" in summary and "skipped" not in summary


def test_only_calls_that_succeed_are_counted(fakes):
    printed = fake.run_cases("cases.py", fakes, "-v", "--count-calls", "-k", "counted")
    not_called = printed.partition("\ndriver: ")[2].splitlines()[1].split()
    assert {"cuMemAlloc_v2", "cuCtxPopCurrent_v2"} < set(not_called)
    assert "cuCtxPushCurrent_v2" not in not_called

"""Kernel arguments, DLPack, contexts and pointer mode, without a GPU. See tests/fake."""

import pytest

from .. import fake


@pytest.fixture(scope="module")
def fakes(tmp_path_factory):
    return fake.build(tmp_path_factory.mktemp("fake"))


@pytest.mark.parametrize(
    "file", ["cases.py", "kernels.py", "streams.py", "tracking.py", "devices.py"]
)
def test_the_cases_pass(fakes, file):
    summary = fake.run_cases(
        file, fakes | {"FAKE_DEVICES": "2"} if "dev" in file else fakes
    ).splitlines()[-1]
    assert " passed" in summary and "skipped" not in summary


def test_only_calls_that_succeed_are_counted(fakes):
    printed = fake.run_cases("cases.py", fakes, "-v", "--count-calls", "-k", "counted")
    not_called = printed.partition("\ndriver: ")[2].splitlines()[1].split()
    assert {"cuMemAlloc_v2", "cuCtxPopCurrent_v2"} < set(not_called)
    assert "cuCtxPushCurrent_v2" not in not_called

"""examples/gemm, up to the driver. `gpu/test_examples.py` runs its kernel."""

from .. import fake
from ..support import ROOT, run

EXAMPLE = ROOT / "examples/gemm"


def test_the_example(tmp_path):
    status, printed = run(
        "generate", EXAMPLE / "gemm.toml", "--name", "bindings", "-o", tmp_path, "--strict"
    )
    assert status == 0, printed
    variables = fake.build(tmp_path) | {"PYTHONPATH": f"{tmp_path}:{EXAMPLE}"}
    assert " passed" in fake.run_cases("gemm.py", variables).splitlines()[-1]

"""Each example checks its own result, and fails if it is wrong."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cubind import cutlass

from .support import require_cufile, require_gpu

require_gpu("torch")
EXAMPLES = Path(__file__).parents[2] / "examples"
NAMES = sorted(path.name for path in EXAMPLES.glob("*.py"))
NUMPY_ONLY = ("saxpy", "tma", "graph", "cnn", "link", "status", "compile_ir", "fatbin")


def run(name, before="", after=""):
    script = f"import runpy; runpy.run_path({str(EXAMPLES / name)!r}, run_name='__main__')"
    code = "\n".join([before, script, after])
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout and not done.stderr, done.stdout + done.stderr


@pytest.fixture(params=NAMES)
def name(request, tmp_path):
    if request.param == "tensor_file.py":
        require_cufile(tmp_path)
    return request.param


def test_example(name):
    has_cutlass = any(Path(each, "cutlass").is_dir() for each in cutlass.include_dirs())
    if name.startswith("cutlass") and not (has_cutlass and shutil.which("nvcc")):
        pytest.skip("needs nvcc and CUTLASS's headers")
    run(name, after="import sys; assert 'torch' not in sys.modules" * name.startswith(NUMPY_ONLY))


def test_example_under_compute_sanitizer(name):
    if name.startswith("cutlass") or not shutil.which("compute-sanitizer"):
        pytest.skip("needs compute-sanitizer, and nothing but the wheels")
    if name in ("kernel_times.py", "transformer.py"):
        pytest.skip("CUPTI cannot run beside compute-sanitizer, and training under it is too slow")
    command = ["compute-sanitizer", "--error-exitcode", "9"]
    command += ["--require-cuda-init", "no"] * (name == "status.py")  # which only asks NVML
    # As it starts, cuFile itself frees an address that the driver refuses.
    command += ["--report-api-errors", "no"] * (name == "tensor_file.py")
    command += [sys.executable, EXAMPLES / name]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-1000:]


def test_the_cutlass_gemm(tmp_path):
    for module in ("pycparser", "clang", "cutlass_library"):
        if not importlib.util.find_spec(module):
            pytest.skip(f"needs {module}")
    generate = ["generate", EXAMPLES / "gemm/gemm.toml", "--name", "bindings", "-o", tmp_path]
    subprocess.run([sys.executable, "-m", "cubindgen", *generate], check=True)
    run("gemm/multiply.py", f"import sys; sys.path.append({str(tmp_path)!r})")


@pytest.mark.parametrize(
    "first",
    [
        "import torch; torch.backends.cudnn.version()",
        "from cubind import cudnn; cudnn.get_version()",
    ],
)
def test_either_may_load_cudnn_first(first):
    shared = """
import torch
from cubind import cudnn
assert torch.backends.cudnn.version() == cudnn.get_version()
x = torch.ones(1, 1, 3, 3, device="cuda")
assert torch.nn.functional.conv2d(x, x).item() == 9
"""
    run("reduce.py", first, shared)

"""What a user sees of the generated code: annotations, names, docstrings and messages."""

import importlib
import inspect
import pickle
import re
import typing
from types import FunctionType, MethodType

import pytest

import cubind
from cubind import cublas, cudnn, driver, runtime

from ..support import bind, generate, run, write


@pytest.fixture(scope="module")
def public():
    """By dotted name: the modules' attributes, and those of their classes."""
    found, paths = {}, ["cubind", "cubind.cudnn.backend", "cubind.cutlass"]
    for name in ("cublas", "cublaslt", "cudnn", "driver", "nvrtc", "runtime"):
        paths += [f"cubind.{name}", f"cubind.{name}.raw"]
    for path in paths:
        for name, value in inspect.getmembers(importlib.import_module(path)):
            if name[0] != "_":
                found[f"{path}.{name}"] = value
                for member in dir(value) if inspect.isclass(value) else ():
                    if member[0] != "_" or member == "__init__":
                        found[f"{path}.{name}.{member}"] = getattr(value, member, None)
    return found


def test_every_annotation_can_be_evaluated(public):
    subjects = [getattr(value, "fget", value) for value in public.values()]
    subjects = [each for each in subjects if isinstance(each, FunctionType | MethodType | type)]
    for each in subjects:
        typing.get_type_hints(each)
    assert len(subjects) > 5000
    hints = typing.get_type_hints(cudnn.get_reduction_workspace_size)
    assert (hints["handle"], hints["return"]) == (cudnn.Handle, int)


def test_annotations_in_a_package_of_one_header(tmp_path):
    """Its parameters have the names of what generated code imports."""
    header = "typedef enum { A } kind; int hints(kind call, int gpu, const char *it);"
    it = bind(tmp_path, header, "int hints(kind call, int gpu, const char *it) { return gpu; }")
    assert it.hints(call=0, gpu=4, it="") == 4
    assert it.Kind in typing.get_args(typing.get_type_hints(it.hints)["call"])


def test_everything_is_at_home_in_a_public_module(public):
    for name, value in public.items():
        is_named = inspect.isfunction(value) or inspect.isclass(value)
        if is_named and name.endswith(f".{value.__qualname__}") and "." not in value.__qualname__:
            assert "._" not in value.__module__, name
    for each in (driver.mem_alloc, driver.Event, cubind.DeviceMemory, cudnn.backend.Plan):
        assert pickle.loads(pickle.dumps(each)) is each
    assert repr(cudnn.Handle.borrow(16)) == "<cubind.cudnn.Handle 0x10 borrowed>"


@pytest.mark.parametrize(
    "call, message",
    [
        (
            lambda: cudnn.get_stream(cublas.Handle.borrow(8)),
            "cudnn.Handle, not cubind.cublas.Handle",
        ),
        (lambda: cudnn.destroy(cublas.Handle.borrow(8)), "cudnn.Handle, not cubind.cublas.Handle"),
        (lambda: cudnn.Reduction(0, cublas.DataType.R_32F), "cudnn.DataType or an int, not cubind"),
        (
            lambda: driver.MemAccessDesc(runtime.MemLocation()),
            "driver.MemLocation, .* cubind.runtime",
        ),
        (
            lambda: driver.MemLocation(runtime.MemLocationType.HOST),
            "driver.MemLocationType, not cub",
        ),
    ],
)
def test_a_message_says_whose_class_it_means(call, message):
    with pytest.raises(TypeError, match=f"a cubind.{message}"):
        call()


def test_docstrings_are_sentences(public):
    documented = [v for k, v in public.items() if inspect.isfunction(v) and k.count(".") == 2]
    notes = [(inspect.getdoc(each) or "").partition("`\n\n")[2] for each in documented]
    assert sum(map(bool, notes)) > 1000
    for note in filter(None, notes):
        for line in re.sub(r"`[^`]*`", "X", re.sub(r"\n {4}", " ", note)).splitlines():
            # An argument's name and what it is, or a sentence; and then more sentences.
            assert re.fullmatch(r"(\w+: \w|[A-Z])[^.]*\.( [A-Z][^.]*\.)*", line), line
        assert "..." not in note and not re.search(r"\bc_(?!desc|type)\w+\b\W*\)", note), note


def test_files_follow_topics_or_else_headers(tmp_path):
    write(tmp_path / "3D shapes.h", "int volume(int n); int area(int n);")
    write(
        tmp_path / "it.h",
        '#include "3D shapes.h"\nint open_v2(void); int shut(void);\n#define open open_v2',
    )
    spec = write(
        tmp_path / "it.toml", 'format = 1\n[topics]\nflat = "area shut"\ndoors = "open shut"'
    )
    it = generate(tmp_path, spec, "--strict").it
    files = [
        each.__code__.co_filename.rpartition("/")[2]
        for each in (it.volume, it.area, it.open, it.shut)
    ]
    assert files == ["header_3d_shapes.py", "flat.py", "doors.py", "doors.py"]
    status, printed = run(
        "generate", write(spec, 'format = 1\ntopics."../x" = "*"'), "-o", tmp_path
    )
    assert status == 2 and "it.toml:2: '../x' cannot be the name of a topic" in printed
    assert driver.launch_kernel.__code__.co_filename.endswith("_functions/launch.py")


def help_lines(function):
    return dict(re.findall(r"(?m)^(\w+): (.*)", re.sub(r"\n {4}", " ", inspect.getdoc(function))))


def test_help_gives_each_size():
    from cubind import cublas, cusolver, runtime

    gemm = help_lines(cublas.sgemm)
    assert gemm["c"].startswith(
        "float32 device matrix, m x n, column-major with leading dimension ldc. Written."
    )
    assert "k x m if transa, else m x k" in gemm["a"] and "Written" not in gemm["a"]
    assert gemm["transa"].startswith("Operation, one of N, T, C")
    assert help_lines(cublas.saxpy)["x"].startswith(
        "float32 device vector, n elements that are incx"
    )
    assert (
        "height rows of width bytes that start dpitch apart" in help_lines(runtime.memcpy_2d)["dst"]
    )
    occupancy = help_lines(cubind.driver.occupancy_max_potential_block_size)
    assert any("used only during this call" in each for each in occupancy.values())
    workspace = help_lines(cusolver.Handle.xsyevd)["buffer_on_device"]
    assert "must be at least `xsyevd_buffer_size(" in workspace and "too small" not in workspace


@pytest.mark.parametrize("name", ["cublas", "cudnn", "cusolver", "cusparse", "driver", "nvml"])
def test_help_has_a_line_for_each_argument(name):
    library = getattr(cubind, name)
    functions = [getattr(library, each) for each in library.__all__]
    for function in filter(inspect.isfunction, functions):
        if "close()" not in function.__doc__:
            assert [*help_lines(function)] == [*inspect.signature(function).parameters], function

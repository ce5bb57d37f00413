import ctypes
import gc
import sys
import threading
import time

import pytest

from cubind import driver, nvrtc, runtime

from .support import ADD, SOURCE, once, read, require_gpu

np = require_gpu()


@pytest.mark.parametrize(
    "numbers",
    [
        (-3, -7, 0.5, 2**63, 1.5),
        (np.int8(-3), np.int16(-7), np.float64(0.5), np.uint64(2**63), np.float32(1.5)),
        (
            ctypes.c_int8(-3),
            ctypes.c_short(-7),
            ctypes.c_double(0.5),
            ctypes.c_ulong(2**63),
            ctypes.c_float(1.5),
        ),
    ],
)
def test_arguments(module, numbers):
    out = driver.mem_alloc(48)
    mix = module.get_function("mix")
    if type(numbers[0]) is int:
        mix.declare("double *", "char", "Four", "short", "double", "unsigned long", "float")
    once(mix, out, numbers[0], runtime.Float4(w=9), *numbers[1:])
    assert read(out, np.float64) == [-3, 9, -7, 0.5, 2**63, 1.5]


def test_wrong_arguments_are_refused(module, cell):
    add = module.get_function("add")
    for arguments, error, message in (
        ((cell,), TypeError, "takes 2 arguments"),
        ((cell, np.int64(1)), ValueError, "argument 1 takes 4 bytes"),
        ((cell, 1), TypeError, "declare"),
        ((np.zeros(1, np.int32), np.int32(1)), TypeError, "device memory"),
    ):
        with pytest.raises(error, match=message):
            once(add, *arguments)
    with pytest.raises(OverflowError, match="argument 1"):
        once(add.declare(*ADD), cell, 1 << 32)
    assert read(cell) == [0]


def test_a_function_keeps_its_module_alive(cubin, cell):
    add = driver.Module(cubin).get_function("add").declare(*ADD)
    gc.collect()
    once(add, cell, 4)
    assert read(cell) == [4] and add.get_name() == "add"
    add.get_module().close()  # only a borrowed wrapper
    once(add, cell, 1)
    assert read(cell) == [5]


def test_closing_a_module_closes_its_functions(module, cell):
    add, (counter, nbytes) = module.get_function("add").declare(*ADD), module.get_global("counter")
    assert (read(counter), nbytes) == ([5], 4)
    assert sorted(f.get_name() for f in module.enumerate_functions()) == ["add", "mix", "wait_for"]
    module.close()
    with pytest.raises(ValueError, match="closed"):
        once(add, cell, 1)


def test_function_attributes_and_occupancy(module):
    add, Attribute = module.get_function("add").declare(*ADD), driver.FunctionAttribute
    add.set_attribute(Attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, 50_000)
    add.set_cache_config(driver.FuncCache.SHARED)
    add.load()
    assert add.get_attribute(Attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES) == 50_000
    assert add.is_loaded() == driver.FunctionLoadingState.LOADED
    assert add.occupancy_max_active_blocks_per_multiprocessor(128, 0) > 1
    assert add.occupancy_available_dynamic_smem_per_block(1, 128) > 0
    sizes = []
    assert add.occupancy_max_potential_block_size(lambda size: sizes.append(size) or 0)[1] in sizes


def test_libraries_ptx_and_linking(cubin, cell, tmp_path):
    with nvrtc.Program(SOURCE) as program:
        program.compile()
        ptx = program.get_ptx()
    log = bytearray(200)
    options = {
        driver.JitOption.ERROR_LOG_BUFFER: log,
        driver.JitOption.ERROR_LOG_BUFFER_SIZE_BYTES: 200,
    }
    with pytest.raises(driver.Error):
        driver.module_load_data_ex(ptx.replace("atom", "ato"), options)
    assert b"ptxas" in log
    with driver.LinkState() as linker:
        linker.add_data(driver.JitInputType.PTX, ptx)
        (tmp_path / "é.cubin").write_bytes(linker.complete())
    with driver.LinkState() as linker:
        (tmp_path / "é.ptx").write_text(ptx)
        linker.add_file(driver.JitInputType.PTX, tmp_path / "é.ptx")
        linked = linker.complete()
    library = driver.Library(cubin)
    kernel = library.get_kernel("add").declare(*ADD)
    modules = (
        driver.module_load_data_ex(linked, options),
        driver.Module(ptx),
        driver.Module.from_file(tmp_path / "é.cubin"),
        library.get_module(),
    )
    for function in (
        kernel,
        kernel.get_function(),
        *(each.get_function("add").declare(*ADD) for each in modules),
    ):
        once(function, cell, 1)
    config = driver.LaunchConfig(2, 1, 1, 1, 1, 1)
    driver.launch_kernel_ex(config, kernel, (cell, 10))
    driver.launch_cooperative_kernel(kernel.get_function(), 1, 1, 1, 1, 1, 1, 0, None, (cell, 100))
    assert read(cell) == [126] and len(library.enumerate_kernels()) == 3
    assert kernel.get_library() == library and read(library.get_global("counter")[0]) == [5]


def test_the_runtime_launches_too(cubin, cell):
    library = runtime.Library(cubin)
    kernel = library.get_kernel("add").declare(*ADD)
    kernel.launch_kernel(2, (3, 2), (cell, 1))
    runtime.launch_kernel_ex({"gridDim": (1, 1, 1), "blockDim": (1, 1, 1)}, kernel, (cell, 100))
    assert read(cell) == [112] and kernel.get_attributes().maxThreadsPerBlock == 1024
    with pytest.raises(TypeError, match="takes 2 arguments"):
        kernel.launch_kernel(1, 1, (cell,))
    assert runtime.peek_at_last_error() == runtime.Status.SUCCESS


def test_callbacks(api, monkeypatch):
    stream, seen, reported = api.Stream(), [], []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: reported.append(report.exc_value))
    stream.add_callback(lambda *arguments: seen.append(arguments), {"any": "object"})
    stream.launch_host_func(lambda data: 1 / 0)
    gc.collect()
    stream.synchronize()
    assert seen == [(stream, api.Status.SUCCESS, {"any": "object"})]
    assert [type(error) for error in reported] == [ZeroDivisionError]


def test_blocking_calls_release_the_gil(module):
    memory, stream, done = driver.mem_alloc_host(4), driver.Stream(), driver.Event()
    flag = np.asarray(memory).view(np.int32)
    flag[0] = 0
    once(module.get_function("wait_for"), memory, stream=stream)
    done.record(stream)
    assert stream.query() is False and done.query() is False
    setter = threading.Thread(target=lambda: (time.sleep(0.05), flag.fill(1)))
    setter.start()
    stream.synchronize()
    assert flag[0] == 1 and stream.query() is True
    setter.join()


def test_threads_launch_one_kernel_at_once(module, context):
    add, results = module.get_function("add").declare(*ADD), {}

    def work(step):
        context.set_current()
        total, stream = driver.mem_alloc(4), driver.Stream()
        driver.memset_d32_async(total, 0, stream=stream)
        for _ in range(500):
            once(add, total, step, stream=stream)
        results[step] = read(total)

    threads = [threading.Thread(target=work, args=(step,)) for step in range(1, 5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {step: [500 * step] for step in range(1, 5)}

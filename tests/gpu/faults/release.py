"""Something is dropped at an awkward time."""

import gc
import threading
import time
import warnings

import numpy as np
import pytest
import torch

from cubind import cublas, cublaslt, cudnn, driver, runtime

from ..support import compile_cubin
from .harness import LONG, SOURCE, first_int, is_allocated, not_silent, ones, start


def case_stream_ordered_memory_is_freed_in_order():
    late, first, second = start(), driver.Stream(1), driver.Stream(1)
    with driver.mem_alloc_async(1024, first):
        with driver.mem_alloc_async(1024, first) as old:
            late(old, 111, LONG, first)
        new = driver.mem_alloc_async(1024, second)
        driver.memset_d32_async(new, 5, stream=second)
        assert first_int(new) == 5


def case_temporary_in_a_capture():
    late, stream = start(), driver.Stream(1)
    stream.begin_capture()
    with driver.mem_alloc_async(1024, stream) as temporary:
        late(temporary, 1, 0, stream)
    executable = stream.end_capture().instantiate()
    executable.launch(stream), executable.launch(stream), stream.synchronize()


def case_dropped_in_a_torch_capture():
    x, graph = ones(8), torch.cuda.CUDAGraph()
    x + 1
    doomed = [driver.mem_alloc(4 << 20), cublas.Handle()]
    address = int(doomed[0])
    with torch.cuda.graph(graph):
        y = x + 1
        doomed.clear()
    graph.replay()
    driver.ctx_synchronize()
    assert y[0].item() == 2 and not is_allocated(address)


def case_last_reference_in_a_host_callback():
    late, stream, memory = start(), driver.Stream(), driver.mem_alloc(4 << 20)
    address = int(memory)
    late(memory, 1, LONG, stream)
    driver.launch_host_func(stream, lambda held: None, memory)
    del memory
    stream.synchronize(), gc.collect(), driver.ctx_synchronize()
    assert not is_allocated(address)


def case_view_outlives_its_with_block():
    ones(1)
    with driver.mem_alloc(4 << 20) as memory:
        view = torch.as_tensor(memory.view("float32"), device="cuda").fill_(3)
    assert view[0].item() == 3


def case_numpy_view_outlives_its_context():
    driver.init()
    with driver.Context(None, 0, 0):
        view = np.asarray(driver.mem_alloc_host(4 << 20))
        view[:] = 3
    assert view[-1] == 3


def case_memory_after_a_device_reset():
    old = runtime.malloc(1024)
    runtime.device_reset()
    with not_silent(), runtime.malloc(1024):
        runtime.memset(old, 1)


def _one_of_each():
    array = dict(Width=64, Height=64, Format=driver.ArrayFormat.FLOAT, NumChannels=1)
    image, pool = compile_cubin(SOURCE), driver.MemPoolProps(driver.MemAllocationType.PINNED)
    pool.location.type = driver.MemLocationType.DEVICE
    graph = driver.Graph()
    graph.add_empty_node([])
    handles = [cublas.Handle(), cublaslt.Handle(), cudnn.Handle(), driver.Module(image)]
    memory = [driver.mem_alloc(4 << 20), runtime.malloc(64), driver.mem_alloc_host(4 << 20)]
    memory += [driver.mem_alloc_managed(64), driver.mem_alloc_async(64, driver.Stream(1))]
    others = [driver.Library(image), driver.Array(array), driver.Stream(), driver.Event()]
    return [*handles, *memory, *others, driver.MemoryPool(pool), graph.instantiate(), graph]


def case_each_kind_dropped_on_another_thread_in_each_kind_of_capture():
    import cupy

    late, x = start(), torch.zeros(1, dtype=torch.int32, device="cuda")
    ours, theirs, graph = (
        driver.Stream(1),
        cupy.cuda.Stream(non_blocking=True),
        torch.cuda.CUDAGraph(),
    )
    warnings.simplefilter("error", RuntimeWarning)

    def drop(doomed, stream):
        late(x, 5, 0, stream)
        thread = threading.Thread(target=doomed.clear)
        thread.start(), thread.join()

    batches = [_one_of_each() for _ in range(3)]
    addresses = [int(batch[4]) for batch in batches]
    assert all(map(is_allocated, addresses))
    driver.ctx_synchronize()
    ours.begin_capture()
    drop(batches[0], ours)
    ours.end_capture().instantiate().launch()
    with theirs:
        theirs.begin_capture()
        drop(batches[1], theirs)
        theirs.end_capture().launch()
    with torch.cuda.graph(graph):
        drop(batches[2], None)
    graph.replay()
    assert first_int(x) == 5
    assert not any(map(is_allocated, addresses))


def case_close_waits_for_a_call_on_another_thread():
    late, memory, found = start(), driver.mem_alloc(4 << 20), np.zeros(1 << 20, np.int32)
    context, address = driver.ctx_get_current(), int(memory)
    late(memory, 7, 2 * LONG)

    def copy():
        context.set_current()
        driver.memcpy_dtoh(found, memory)

    (thread := threading.Thread(target=copy)).start()
    time.sleep(0.3)
    memory.close()
    assert memory.closed
    thread.join()
    assert found[0] == 7 and not is_allocated(address)


def case_objects_close_with_a_reset():
    objects = [runtime.malloc(64), runtime.Stream(), runtime.Event(), cublas.Handle()]
    runtime.device_reset()
    assert all(each.closed for each in objects)


def case_interrupt_in_a_callback():
    start()
    kernel = driver.Module(compile_cubin(SOURCE)).get_function("late")

    def interrupted(size):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        driver.occupancy_max_potential_block_size(kernel, interrupted)
        time.sleep(2)

"""No stream is named."""

import os

import numpy as np
import torch

from cubind import cublas, cudnn, driver, runtime
from cubind.cudnn import backend

from .harness import LONG, N, describe, ones, pointwise, start


def case_inside_a_torch_stream():
    handle, x, y = cublas.Handle(), ones(1), ones(1)
    handle.scopy(1, x, 1, y, 1), x.fill_(1), y + 1, torch.cuda._sleep(1), torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(LONG)
        x.fill_(7)
        handle.scopy(1, x, 1, y, 1)
        assert (y + 1).item() == 8


def case_no_stream_named_in_a_torch_capture():
    late, graph = start(), torch.cuda.CUDAGraph()
    x = torch.zeros(1, dtype=torch.int32, device="cuda")
    late(x, 0)
    with torch.cuda.graph(graph):
        x += 0
        late(x, 5)
    x.zero_()
    graph.replay()
    assert x.item() == 5


def case_cupy_array_on_its_own_stream():
    import cupy

    late, found = start(), np.zeros(1, np.int32)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.zeros(1, np.int32)
        late(x, 7, LONG, stream)
        driver.memcpy_dtoh(found, x)
    assert found[0] == 7


def case_jax_array_not_yet_computed():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    start()
    square = jax.numpy.ones((4096, 4096))
    slow = jax.jit(
        lambda v: jax.lax.fori_loop(0, 300, lambda i, a: a @ a / 4096, square * v / v) * v
    )
    slow(1.0).block_until_ready()
    found, result = np.zeros(1, np.float32), slow(7.0)
    driver.memcpy_dtoh(found, result, 4)
    assert found[0] == 7, found


def case_none_synchronizes_the_current_stream():
    late, side = start(), torch.cuda.Stream()
    x = torch.zeros(1, dtype=torch.int32).cuda()
    found = torch.zeros(1, dtype=torch.int32).pin_memory()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        late(x, 7, LONG)
        driver.memcpy_dtoh_async(found, x)
        driver.stream_synchronize(None)
    assert found.item() == 7


def case_libraries_in_a_torch_capture():
    blas, dnn, graph = cublas.Handle(), cudnn.Handle(), torch.cuda.CUDAGraph()
    blas.set_workspace(ones(1 << 20))
    x, y, z = ones(1, 8, 8), ones(1, 8, 8), ones(1, 8, 8)
    xt, zt = map(backend.Tensor.from_array, (x, z))
    plan, shape = pointwise("NEG", xdesc=xt, ydesc=zt), describe(x, rank=4)

    def work():
        blas.sgemm(N, N, 8, 8, 8, 1.0, x, 8, x, 8, 0.0, y, 8)
        dnn.add_tensor(1.0, shape, x, 1.0, shape, y)
        plan.execute({xt: y, zt: z})
        runtime.memcpy_async(y, z)

    work()
    with torch.cuda.graph(graph):
        work()
    x.fill_(2)
    graph.replay()
    assert (y == -34).all() and int(blas.get_stream()) == int(dnn.get_stream()) == 0


def case_what_follows_on_the_current_stream_waits():
    late, x = start(), torch.zeros(1, dtype=torch.int32, device="cuda")
    x + 1, torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        late(x, 7, LONG)
        assert (x + 1).item() == 8


def case_numba_array_on_its_own_stream():
    from numba import cuda

    late, found = start(), np.zeros(1, np.int32)
    side = driver.Stream(1)
    stream = cuda.external_stream(int(side))
    x = cuda.to_device(found, stream=stream)
    late(x, 7, LONG, stream)
    driver.memcpy_dtoh(found, x)
    assert found[0] == 7

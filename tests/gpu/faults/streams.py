"""Calls run on the current stream, share no state between streams, and hold what they use."""

import gc
import signal
import threading
import time
import warnings
import weakref

import numpy as np
import torch

from cubind import cublas, cublaslt, cudnn, cufft, curand, cusolver, driver, runtime

from .harness import LONG, N, describe, is_allocated, ones

SOURCE = """
__global__ void scale(float *x, float by) { x[threadIdx.x] *= by; }
__global__ void copy(float *y, const float *x) { y[threadIdx.x] = x[threadIdx.x]; }
__global__ void wait(float *x, long cycles) {
    for (long start = clock64(); clock64() - start < cycles;) {}
}
"""


def kernel(name):
    ones(1)
    return driver.Kernel.from_source(SOURCE, name)


def randn(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, device="cuda")


def same(got, expected, tolerance=1e-3):
    error = (got - expected).abs().max() / expected.abs().max()
    assert error < tolerance, float(error)


def each_library():
    x, z, info = ones(8, 8), ones(8, dtype=torch.complex64), ones(1, dtype=torch.int32)
    eye, work, shape = torch.eye(8, device="cuda"), ones(1 << 20), describe(x, rank=4)
    scale, blas, dnn, solver = kernel("scale"), cublas.Handle(), cudnn.Handle(), cusolver.Handle()
    fft, generator = cufft.Plan.from_1d(8, cufft.Type.C2C), curand.Generator()
    product, event = cublaslt.MatmulPlan(x, x, out := ones(8, 8)), driver.Event()
    config = driver.LaunchConfig(1, 1, 1, 8, 1, 1)
    return [
        lambda: scale(x, 3, grid=1, block=8),
        lambda: scale(x, 3, grid=1, block=8, cluster=1),
        lambda: driver.launch_kernel_ex(config, scale, (x, 3.0)),
        lambda: blas.sscal(8, 3.0, x, 1),
        lambda: dnn.scale_tensor(shape, x, 0.5),
        lambda: solver.spotrf(0, 8, eye, 8, work, info),
        lambda: fft.exec_c2c(z, z, cufft.FORWARD),
        lambda: generator.generate_uniform(x),
        lambda: product.execute(x, eye, out),
        lambda: runtime.memcpy_async(out, x),
        lambda: (event.record(), event.synchronize()),
        lambda: driver.mem_alloc_async(64).close(),
        lambda: driver.stream_synchronize(None),
    ]


def case_no_call_waits_for_the_default_stream():
    calls, side = each_library(), torch.cuda.Stream()
    with torch.cuda.stream(side):
        for call in calls * 2:  # which loads the kernels
            call()
    torch.cuda.synchronize(), torch.cuda._sleep(4 * LONG)
    for position, call in enumerate(calls):
        with torch.cuda.stream(side):
            call()
        side.synchronize()
        assert not torch.cuda.default_stream().query(), position


def case_independent_streams_overlap():
    """The first is still busy when the others have finished with the same handle and kernel."""
    wait, blas, x = kernel("wait"), cublas.Handle(), ones(4, 8)
    streams = [torch.cuda.Stream() for _ in x]
    for cycles in (1, 2 * LONG):
        torch.cuda.synchronize()
        for stream, row in zip(streams, x, strict=True):
            with torch.cuda.stream(stream):
                wait(row, cycles if stream is streams[0] else 1, grid=1, block=1)
                blas.sscal(8, 2.0, row, 1)
    [each.synchronize() for each in streams[1:]]
    assert not streams[0].query()
    torch.cuda.synchronize()
    assert (x == 4).all()


def on_two_streams(run, found, expected):
    streams = [torch.cuda.Stream() for _ in range(2)]
    for _ in range(10):
        found.zero_(), torch.cuda.synchronize()
        for stream in streams:
            with torch.cuda.stream(stream):
                torch.cuda._sleep(LONG // 200)
        for i, stream in enumerate(streams):
            with torch.cuda.stream(stream):
                run(i, stream)
        torch.cuda.synchronize()
        same(found, expected)


def as_two_graphs(run, found, expected):
    graphs = [torch.cuda.CUDAGraph() for _ in range(2)]
    run(0, None)
    for i, graph in enumerate(graphs):
        with torch.cuda.graph(graph, stream=torch.cuda.Stream()):
            run(i, None)
    on_two_streams(lambda i, _: graphs[i].replay(), found, expected)
    on_two_streams(lambda i, _: run(i, None) if i else graphs[i].replay(), found, expected)


def case_one_matmul_plan_in_two_places():
    a, b, y = randn(2, 64, 65536), randn(65536, 64), ones(2, 64, 64)
    plan = cublaslt.MatmulPlan(a[0], b, y[0])
    assert plan.workspace_size
    on_two_streams(lambda i, stream: plan.execute(a[i], b, y[i], stream=stream), y, a @ b)
    for way in (on_two_streams, on_two_streams, as_two_graphs):  # on more streams than it keeps
        way(lambda i, _: plan.execute(a[i], b, y[i]), y, a @ b)


def case_one_graph_plan_in_two_places():
    a, b, y = randn(2, 64, 65536), randn(65536, 64), ones(2, 64, 64)
    graph = cudnn.GraphBuilder()
    left, right = graph.inputs(a[0], b)
    graph.output((left @ right).tanh(), y[0])
    plan = graph.build()
    for way in (on_two_streams, as_two_graphs):
        way(lambda i, _: plan.execute(a[i] / 256, b, y[i]), y, (a / 256 @ b).tanh())


def case_one_cublas_workspace_in_two_places():
    a, b, y, blas = randn(2, 64, 65536), randn(65536, 64), ones(2, 64, 64), cublas.Handle()
    blas.set_workspace(ones(8 << 20))

    def run(i, _):
        blas.sgemm(N, N, 64, 64, 65536, 1.0, b, 64, a[i], 65536, 0.0, y[i], 64)

    for way in (on_two_streams, as_two_graphs):
        way(run, y, a @ b)


def case_one_fft_plan_in_two_places():
    x, y = randn(2, 100_003, dtype=torch.complex64), ones(2, 100_003, dtype=torch.complex64)
    plan, named = (cufft.Plan.from_1d(100_003, cufft.Type.C2C) for _ in range(2))

    def run(i, stream):
        named.set_stream(stream)
        named.exec_c2c(x[i], y[i], cufft.FORWARD)

    on_two_streams(run, y, torch.fft.fft(x))
    for way in (on_two_streams, as_two_graphs):
        way(lambda i, _: plan.exec_c2c(x[i], y[i], cufft.FORWARD), y, torch.fft.fft(x))


def case_one_generator_on_two_streams():
    found, expected = ones(2, 1 << 22), ones(2, 1 << 22)
    ours, reference = curand.Generator(), curand.Generator()
    for _ in range(3):
        torch.cuda.synchronize()
        for i in range(2):
            reference.generate_uniform(expected[i])
            with torch.cuda.stream(torch.cuda.Stream()):
                torch.cuda._sleep(1 if i else LONG // 20)
                ours.generate_uniform(found[i])
        torch.cuda.synchronize()
        assert torch.equal(found, expected)


def case_threads_share_a_handle():
    blas, x, failures = cublas.Handle(), ones(4, 8), []

    def work(row):
        with torch.cuda.stream(torch.cuda.Stream()):
            for turn in range(300):
                torch.cuda._sleep(20_000), row.fill_(turn)
                blas.sscal(8, 2.0, row, 1)
                failures.append(row[0].item() != 2 * turn)

    threads = [threading.Thread(target=work, args=(row,)) for row in x]
    torch.cuda.synchronize()
    [each.start() for each in threads], [each.join() for each in threads]
    assert len(failures) == 1200 and not any(failures)


def case_a_handle_tells_the_stream_that_it_was_given():
    blas, x, side = cublas.Handle(), ones(8), torch.cuda.Stream()
    with torch.cuda.stream(side):
        blas.sscal(8, 1.0, x, 1)
        saved = blas.get_stream()
        blas.set_stream(other := torch.cuda.Stream())
        assert (int(saved), int(blas.get_stream())) == (0, other.cuda_stream)
        blas.set_stream(saved)
        for handle in (blas, cublas.Handle.borrow(int(blas))):
            torch.cuda._sleep(LONG // 10), x.fill_(2)
            handle.sscal(8, 3.0, x, 1)
            assert x[0].item() == 6 and int(handle.get_stream()) == 0


def case_a_call_with_no_stream_is_refused_in_a_capture():
    x, y, graph = ones(8), ones(8), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x += 1
        try:
            driver.memcpy_dtod(y, x)
        except RuntimeError as error:
            assert "being captured" in str(error)
            driver.memcpy_dtod_async(y, x)
    graph.replay()
    assert (y == 2).all()


def case_own_memory_and_cupy_arrays_in_a_torch_capture():
    import cupy

    scale, graph, found = kernel("scale"), torch.cuda.CUDAGraph(), ones(8)
    memory, array = driver.mem_alloc(32), cupy.ones(8, "float32")
    driver.memcpy_dtod(memory, found)
    for each in (memory, array):
        scale(each, 1, grid=1, block=8)
    with torch.cuda.graph(graph):
        found += 0
        for each in (memory, array):
            scale(each, 3, grid=1, block=8)
    graph.replay(), graph.replay()
    driver.memcpy_dtod(found, memory)
    assert (found == 9).all() and (array == 9).all()


def case_no_stream_named_in_own_capture():
    scale, blas, x, stream = kernel("scale"), cublas.Handle(), ones(8), driver.Stream(1)
    scale(x, 1, grid=1, block=8), blas.sscal(8, 1.0, x, 1)
    stream.begin_capture()
    scale(x, 3, grid=1, block=8), blas.sscal(8, 2.0, x, 1)
    executable = stream.end_capture().instantiate()
    executable.launch(), executable.launch()
    scale(x, 0.5, grid=1, block=8)
    assert (x == 18).all()


def case_own_capture_holds_its_arrays():
    copy, y, stream = kernel("copy"), ones(8), driver.Stream(1)
    x = ones(8) * 5
    copy(y, y.clone(), grid=1, block=8), torch.cuda.synchronize()
    stream.begin_capture()
    copy(y, x, grid=1, block=8)
    executable, alive = stream.end_capture().instantiate(), weakref.ref(x)
    del x
    others = [ones(8) for _ in range(8)]
    executable.launch()
    assert (y == 5).all() and others
    executable.close()
    for _ in range(100):
        time.sleep(0.01), driver.ctx_synchronize()
        if alive() is None:
            return
    raise AssertionError("it is held for good")


def case_calls_with_no_array_follow_the_current_stream():
    copy, x, y, stream = kernel("copy"), ones(8), ones(8), driver.Stream()
    found, event, memory = torch.zeros(8).pin_memory(), driver.Event(), driver.mem_alloc(32)
    view, downloaded = torch.from_dlpack(memory.view("float32")), np.zeros(8, np.float32)
    stream.begin_capture()
    copy(y, x, grid=1, block=8, stream=stream)
    executable = stream.end_capture().instantiate()
    with torch.cuda.stream(torch.cuda.Stream()):
        for cycles, value in ((1, 1), (LONG // 4, 7)):
            torch.cuda._sleep(cycles), x.fill_(value)
            executable.launch()
            found.copy_(y, non_blocking=True)
            event.record(), event.synchronize()
            assert (found == value).all()
            torch.cuda._sleep(cycles), view.fill_(value)
            driver.memcpy_dtoh(downloaded, memory)
            assert (downloaded == value).all()


def case_cupy_s_current_stream():
    import cupy

    wait, blas, event = kernel("wait"), cublas.Handle(), driver.Event()
    for _ in range(2):  # the first stream is destroyed while the handle has it
        with cupy.cuda.Stream(non_blocking=True) as stream:
            x = cupy.ones(8, "float32")
            wait(x, LONG // 10, grid=1, block=1)
            x += 1
            blas.sscal(8, 3.0, x, 1)
            event.record(), event.synchronize()
            assert stream.done and float(x[0]) == 6


def case_a_pinned_temporary_is_held_until_it_is_read():
    found, stream = torch.zeros(40, 256, device="cuda"), torch.cuda.Stream()
    for named in (None, stream):
        [torch.zeros(256).pin_memory() for _ in range(80)], torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            torch.cuda._sleep(LONG)
            for i, row in enumerate(found):
                source = torch.full((256,), float(i)).pin_memory()
                driver.memcpy_htod_async(row, source, stream=named)
        last = weakref.ref(source)
        del source
        driver.stream_synchronize(stream)
        assert found[:, 0].tolist() == [*range(40)] and last() is None


def case_dropped_3d_memory_is_freed():
    ones(1)
    pitched = runtime.malloc_3d((4096, 64, 16))
    address, kept = pitched.ptr, runtime.Memcpy3DParms(dstPtr=pitched)
    del pitched
    assert is_allocated(address)
    del kept
    assert not is_allocated(address)
    runtime.free((pitched := runtime.malloc_3d((4096, 64, 16))).ptr)
    assert not is_allocated(pitched.ptr)


def case_interrupted_allocations_are_freed():
    def work():
        with driver.mem_alloc(4 << 20) as memory:
            return int(memory)

    ones(1)
    address = work()
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for i in range(200):
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.001 + i / 100_000)
            while True:
                work(), driver.mem_alloc(4 << 20)
        except KeyboardInterrupt:
            pass
    gc.collect(), driver.ctx_synchronize()
    assert not is_allocated(address) and work() == address


def case_a_call_is_one_step_under_torch_compile():
    scale, blas, x = kernel("scale"), cublas.Handle(), ones(8, 8)
    plan = cublaslt.MatmulPlan(x, x, x.clone())
    for call in (
        lambda y: blas.sscal(8, 3.0, y, 1),
        lambda y: scale(y, 3, grid=1, block=8),
        lambda y: plan.execute(x, x, y),
    ):

        def model(x, call=call):
            call(y := x + 1)
            return y * 2

        torch._dynamo.reset()
        graphs, expected = [], model(x)
        compiled = torch.compile(model, backend=lambda made, _, g=graphs: g.append(made) or made)
        with warnings.catch_warnings(action="error", category=UserWarning):
            assert torch.equal(compiled(x), expected)
        assert len(graphs) == 2

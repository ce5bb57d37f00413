"""Calls that need a GPU, beside NVIDIA's compiled bindings. Each time is the host's."""

import ctypes
import functools
import os
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from itertools import count, cycle
from typing import Any, NamedTuple

from cubind import cublas, cublaslt, cudnn, driver, nvrtc
from cubind.cudnn._functions import _symbols

from . import libraries, measure
from .measure import Row

SOURCE = """
extern "C" __global__ void saxpy(const float *x, float *y, float a, int n) {
    if (threadIdx.x < n) y[threadIdx.x] += a * x[threadIdx.x];
}
"""
N = 32


class Machine(NamedTuple):
    tensor: Callable[[Any], Any]  # each of these is given a tensor on the host
    cupy_array: Callable[[Any], Any]
    is_idle: bool = False


def _arrays(machine: Machine, names: dict[str, Any]) -> None:
    import torch

    for name in "abc":
        names[name] = machine.tensor(torch.zeros(N, N))
        names[f"cupy_{name}"] = machine.cupy_array(torch.zeros(N, N))
    names["host"] = torch.zeros(N, N, pin_memory=not machine.is_idle).numpy()
    for name, shape in (("x", (4, 8, 4, 4)), ("y", (4, 8, 1, 1))):
        zeros = torch.zeros(shape)
        names[name], names[f"cupy_{name}"] = machine.tensor(zeros), machine.cupy_array(zeros)
        names[f"last_{name}"] = machine.tensor(zeros.to(memory_format=torch.channels_last))


def _cuda_core(image: bytes, current: int) -> dict[str, Any]:
    import numpy as np
    from cuda import core

    (device := core.Device()).set_current()
    return {
        **{"core": core, "core_config": core.LaunchConfig(grid=1, block=N)},
        "core_stream": core.Stream.from_handle(current) if current else device.default_stream,
        "core_kernel": core.ObjectCode.from_cubin(image).get_kernel("saxpy"),
        **{"two": np.float32(2), "n": np.int32(N)},
    }


def _driver(machine: Machine, names: dict[str, Any]) -> Iterator[Row]:
    import torch
    from cuda.bindings import driver as cu

    image = b"idle"
    if not machine.is_idle:
        (program := nvrtc.Program(SOURCE)).compile(
            ["-arch=sm_{}{}".format(*driver.device_compute_capability(0))]
        )
        image = program.get_cubin()
    kernel, event, stream = (
        driver.Module(image)
        .get_function("saxpy")
        .declare("const float *", "float *", "float", "int"),
        driver.Event(),
        driver.Stream(),
    )
    their_config = cu.CUlaunchConfig()
    sizes = {f"{what}Dim{axis}": 1 for what in ("grid", "block") for axis in "XYZ"}
    for key, value in sizes.items():
        setattr(their_config, key, value)
    their_config.hStream = names["cu_current"] = cu.CUstream(names["current"])
    foreign = (
        type("Stream", (), {"cuda_stream": int(stream)}) if machine.is_idle else torch.cuda.Stream
    )
    names |= {
        **{"cu": cu, "kernel": kernel, "event": event, "stream": stream, "torch_stream": foreign()},
        **{"cu_kernel": cu.CUfunction(int(kernel)), "cu_event": cu.CUevent(int(event))},
        **{"cu_stream": cu.CUstream(int(stream)), "cu_config": their_config},
        **{"config": driver.LaunchConfig(**sizes), "WARP": driver.DeviceAttribute.WARP_SIZE},
        "CU_WARP": cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_WARP_SIZE,
        "types": (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_float, ctypes.c_int),
        "map": (driver.TensorMapDataType.FLOAT32, names["a"], (N, N), (4 * N,), (8, 8), (1, 1)),
        "cu_map": (
            *(cu.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, names["a"].data_ptr()),
            *([cu.cuuint64_t(N)] * 2, [cu.cuuint64_t(4 * N)]),
            *([cu.cuuint32_t(8)] * 2, [cu.cuuint32_t(1)] * 2),
            *(cu.CUtensorMapInterleave(0), cu.CUtensorMapSwizzle(0)),
            *(cu.CUtensorMapL2promotion(0), cu.CUtensorMapFloatOOBfill(0)),
        ),
        **{"mine": driver.mem_alloc(4 * N * N), "address": names["a"].data_ptr()},
        "sizes": count(),
    }
    ours, theirs = "(a, b, 2.0, 32)", "((a.data_ptr(), b.data_ptr(), 2.0, 32), types)"
    for title, call, peer in (
        ("device_get_attribute", "device_get_attribute(WARP, 0)", "DeviceGetAttribute(CU_WARP, 0)"),
        ("event.record", "event_record(event, stream)", "EventRecord(cu_event, cu_stream)"),
        (
            "event.record, no stream named",
            "event_record(event)",
            "EventRecord(cu_event, cu_current)",
        ),
        ("stream.query", "stream_query(stream)", "StreamQuery(cu_stream)"),
        (
            "memcpy_dtod_async, no stream named",
            "memcpy_dtod_async(a, b)",
            "MemcpyDtoDAsync(a.data_ptr(), b.data_ptr(), 4096, cu_current)",
        ),
        (
            "memset_d8_async, a new size each time",
            "memset_d8_async(a, 0, next(sizes) % 4093 + 1)",
            "MemsetD8Async(a.data_ptr(), 0, next(sizes) % 4093 + 1, cu_current)",
        ),
        (
            "tensor_map_encode_tiled",
            "tensor_map_encode_tiled(*map)",
            "TensorMapEncodeTiled(*cu_map)",
        ),
        (
            "memcpy_htod_async",
            "memcpy_htod_async(a, host, stream=stream)",
            "MemcpyHtoDAsync(a.data_ptr(), host, a.nbytes, cu_stream)",
        ),
        *(
            (
                f"memcpy_dtod_async{kind}",
                f"memcpy_dtod_async({to}, {source}, {size}, stream)",
                f"MemcpyDtoDAsync({their_to}, {their_source}, 4096, cu_stream)",
            )
            for kind, to, source, size, their_to, their_source in (
                ("", "a", "b", None, "a.data_ptr()", "b.data_ptr()"),
                (", CuPy", "cupy_a", "cupy_b", None, "cupy_a.data.ptr", "cupy_b.data.ptr"),
                (", our memory", "mine", "mine", None, "address", "address"),
                (", addresses", "address", "address", 4096, "address", "address"),
            )
        ),
        (
            "launch_kernel_ex",
            f"launch_kernel_ex(config, kernel, {ours})",
            f"LaunchKernelEx(cu_config, cu_kernel, {theirs}, 0)",
        ),
        (
            "launch_kernel",
            f"launch_kernel(kernel, 1, 1, 1, 32, 1, 1, 0, None, {ours})",
            f"LaunchKernel(cu_kernel, 1, 1, 1, 32, 1, 1, 0, cu_current, {theirs}, 0)",
        ),
        (
            "launch_kernel on a PyTorch stream",
            f"launch_kernel(kernel, 1, 1, 1, 32, 1, 1, 0, torch_stream, {ours})",
            f"LaunchKernel(cu_kernel, 1, 1, 1, 32, 1, 1, 0, torch_stream.cuda_stream, {theirs}, 0)",
        ),
        (
            "mem_alloc_async and free",
            "mem_alloc_async(256, stream).close()",
            "MemFreeAsync(cu.cuMemAllocAsync(256, cu_stream)[1], cu_stream)",
        ),
        ("make and close a stream", "Stream().close()", "StreamDestroy(cu.cuStreamCreate(0)[1])"),
        ("make and close an event", "Event().close()", "EventDestroy(cu.cuEventCreate(0)[1])"),
    ):
        yield Row(title, f"driver.{call}", "cuda.bindings", f"cu.cu{peer}")
    called = "kernel(a, b, 2.0, 32, grid=1, block=32)"
    if machine.is_idle:
        yield Row("calling a kernel", called)
    else:
        peer = (
            "core.launch(core_stream, core_config, core_kernel, a.data_ptr(), b.data_ptr(), two, n)"
        )
        names |= _cuda_core(image, names["current"])
        yield Row("calling a kernel", called, "cuda.core", peer, "b.add_(a, alpha=2.0)")
    yield Row("make a record", "driver.LaunchConfig()", "cuda.bindings", "cu.CUlaunchConfig()")
    yield Row("store a field", "config.gridDimX = 1", "cuda.bindings", "cu_config.gridDimX = 1")


def _cublas(machine: Machine, names: dict[str, Any]) -> Iterator[Row]:
    import torch
    from nvmath.bindings import cublas as nv
    from nvmath.bindings import cublasLt as nv_lt

    real, scalars = cublaslt.DataType.R_32F, (ctypes.c_float * 2)(1, 0)
    make: Any = {
        "handle": cublaslt.Handle,
        "op": lambda: cublaslt.MatmulDesc(cublaslt.ComputeType.COMPUTE_32F, real),
        "layout": lambda: cublaslt.MatrixLayout(real, N, N, N),
    }
    # The peer has objects of its own, since ours ask anew once their addresses are out.
    others = {name: each() for name, each in make.items()}
    names |= {f"lt_{name}": each() for name, each in make.items()}
    names |= {f"nv_{name}": int(each) for name, each in others.items()}
    names |= {"nv": nv, "nv_lt": nv_lt, "blas": cublas.Handle(), "nv_blas": nv.create()}
    nv.set_stream(names["nv_blas"], names["current"])
    names |= {"long": machine.tensor(torch.zeros(1 << 20)), "few": cycle(range(1, 101))}
    names |= {"one": ctypes.addressof(scalars), "zero": ctypes.addressof(scalars) + 4}
    names |= {"kept": (others, scalars), "OP": cublas.Operation.N}
    for kind, (a, b, c), pointer in (
        ("", "abc", "data_ptr()"),
        (", CuPy", ("cupy_a", "cupy_b", "cupy_c"), "data.ptr"),
    ):
        pa, pb, pc = (f"{each}.{pointer}" for each in (a, b, c))
        yield Row(
            f"saxpy{kind}",
            f"blas.saxpy(32, 1.0, {a}, 1, {b}, 1)",
            "nvmath.bindings",
            f"nv.saxpy(nv_blas, 32, one, {pa}, 1, {pb}, 1)",
            "" if kind else "b.add_(a)",
        )
        for shape, m in (("", N), (", padded", N // 2)) if not kind else (("", N),):
            yield Row(
                f"sgemm{kind}{shape}",
                f"blas.sgemm(OP, OP, {m}, 32, 32, 1.0, {a}, 32, {b}, 32, 0.0, {c}, 32)",
                "nvmath.bindings",
                f"nv.sgemm(nv_blas, 0, 0, {m}, 32, 32, one, {pa}, 32, {pb}, 32, zero, {pc}, 32)",
                "" if kind or shape else "torch.mm(a, b, out=c)",
            )
    for title, n in (
        ("100 lengths in turn", "next(few)"),
        ("a new length each time", "next(sizes) % 999_983"),
    ):
        theirs = f"nv.sscal(nv_blas, {n}, zero, long.data_ptr(), 1)"
        yield Row(f"sscal, {title}", f"blas.sscal({n}, 0.0, long, 1)", "nvmath.bindings", theirs)
    operands = "{}, a{p}, {l}, b{p}, {l}, {}, c{p}, {l}, c{p}, {l}"
    theirs = operands.format("one", "zero", p=".data_ptr()", l="nv_layout")
    yield Row(
        "cublaslt.matmul",
        f"lt_handle.matmul(lt_op, {operands.format(1.0, 0.0, p='', l='lt_layout')})",
        *(
            ()
            if machine.is_idle
            else ("nvmath.bindings", f"nv_lt.matmul(nv_handle, nv_op, {theirs}, 0, 0, 0, current)")
        ),
    )


def _cudnn(machine: Machine, names: dict[str, Any]) -> Iterator[Row]:
    import torch

    handle, describe = cudnn.Handle(), cudnn.TensorDescriptor.from_array
    names |= {"dnn": handle, "add": cudnn.Reduction(cudnn.ReduceTensorOp.ADD, cudnn.DataType.FLOAT)}
    names["space"] = machine.tensor(torch.zeros(1 << 16, dtype=torch.uint8))
    yield Row("TensorDescriptor.from_array", "cudnn.TensorDescriptor.from_array(x)")
    for kind, prefix in (("", ""), (", channels-last", "last_"), (", CuPy", "cupy_")):
        x, y = f"{prefix}x", f"{prefix}y"
        names |= {f"{each}_desc": describe(names[each]) for each in (x, y)}
        call = f"dnn.reduce_tensor(add, None, space, 1.0, {x}_desc, {x}, 0.0, {y}_desc, {y})"
        names[f"bare_{x}"] = _bare_reduction(names, x, y)
        yield Row(f"reduce_tensor{kind}", call, "the bare call", f"bare_{x}()")
    if not machine.is_idle:
        yield _plan(machine, names)


def _bare_reduction(names: dict[str, Any], *arrays: str) -> Callable[[], int]:
    """No compiled binding has this call. Its arguments are made beforehand, and are unchecked."""
    x, y, space = (names[each.removeprefix("cupy_")] for each in (*arrays, "space"))
    add = cudnn.Reduction(cudnn.ReduceTensorOp.ADD, cudnn.DataType.FLOAT)
    describe = cudnn.TensorDescriptor.from_array
    kept = names[f"kept_{arrays[0]}"] = cudnn.Handle(), add, *map(describe, (x, y))
    kept[0].set_stream(names["current"])
    handle, op, x_desc, y_desc = map(int, kept)
    words = handle, op, 0, 0, space.data_ptr(), space.nbytes, names["one"], x_desc, x.data_ptr()
    words += names["zero"], y_desc, y.data_ptr()
    call = functools.partial(_symbols.cudnnReduceTensor, *map(ctypes.c_void_p, words))
    assert not call()
    return call


def _plan(machine: Machine, names: dict[str, Any]) -> Row:
    import cudnn as frontend
    import torch

    backend, handle = cudnn.backend, names["dnn"]
    arrays = [machine.tensor(torch.zeros(1, N, N, dtype=torch.float16)) for _ in range(3)]
    a, b, c = tensors = [backend.Tensor.from_array(each) for each in arrays]
    product = backend.Matmul(comp_type=cudnn.DataType.FLOAT)
    plan = backend.Plan(handle, [backend.OperationMatmul(adesc=a, bdesc=b, cdesc=c, desc=product)])
    graph = frontend.pygraph(compute_data_type=frontend.data_type.FLOAT)
    inputs = [graph.tensor_like(each) for each in arrays[:2]]
    output = graph.matmul(*inputs).set_output(True).set_data_type(frontend.data_type.HALF)
    graph.build([frontend.heur_mode.A])
    names |= {"plan": plan, "given": dict(zip(tensors, arrays, strict=True)), "graph": graph}
    names["their_given"] = dict(zip([*inputs, output], arrays, strict=True))
    nbytes = max(1, plan.workspace_size, graph.get_workspace_size())
    names["room"] = machine.tensor(torch.zeros(nbytes, dtype=torch.uint8))
    names["their_handle"] = frontend.create_handle()
    frontend.set_stream(names["their_handle"], names["current"])
    theirs = "graph.execute(their_given, room, their_handle)"
    return Row("Plan.execute, a matmul", "plan.execute(given, room)", "cudnn-frontend", theirs)


def _others(machine: Machine, names: dict[str, Any]) -> Iterator[Row]:
    if not machine.is_idle:
        yield from libraries.rows(names)


def _other_arrays(machine: Machine, names: dict[str, Any]) -> Iterator[Row]:
    def copy_from(library: str, array: Any, address: str) -> Row:
        names["other"] = array
        theirs = f"cu.cuMemcpyDtoDAsync(a.data_ptr(), other.{address}, 4096, cu_stream)"
        ours = "driver.memcpy_dtod_async(a, other, None, stream)"
        return Row(f"memcpy_dtod_async, from {library}", ours, "cuda.bindings", theirs)

    if not machine.is_idle and find_spec("numba_cuda"):
        from numba import cuda

        address = "__cuda_array_interface__['data'][0]"
        yield copy_from("Numba", cuda.to_device(names["host"]), address)
    if not machine.is_idle and find_spec("jax"):
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        import jax

        if jax.default_backend() == "gpu":
            yield copy_from("JAX", jax.numpy.zeros((N, N)), "unsafe_buffer_pointer()")


def compare(machine: Machine, current: int = 0) -> None:
    """`current` is PyTorch's stream. The peers are given it beforehand."""
    import torch

    names: dict[str, Any] = {"driver": driver, "cudnn": cudnn, "torch": torch, "current": current}
    _arrays(machine, names)
    for rows in (_driver, _cublas, _cudnn, _others, _other_arrays):
        for title, ours, peer, theirs, operator in rows(machine, names):
            contenders = {"cubind": ours} | ({peer: theirs} if peer else {})
            contenders |= {"PyTorch": operator} if operator and not machine.is_idle else {}
            if not (current and ("CuPy" in title or "from " in title)):
                measure.calls(title, contenders, names, driver.ctx_synchronize)


def run() -> None:
    import cupy
    import torch

    driver.init()
    machine = Machine(lambda tensor: tensor.cuda(), lambda tensor: cupy.asarray(tensor.numpy()))
    print(f"\nGPU: {driver.device_get_name(0)}, on the default stream")
    compare(machine)
    print("\nOn a side stream of PyTorch's")
    with torch.cuda.stream(side := torch.cuda.Stream()):
        compare(machine, side.cuda_stream)

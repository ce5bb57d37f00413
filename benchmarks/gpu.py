"""Calls that need a GPU. Each time is the host's, with the GPU's queue kept short."""

import ctypes
from ctypes import POINTER, byref, c_float, c_int, c_size_t, c_void_p

from cubind import cudnn, driver, nvrtc

from . import measure

SOURCE = """
extern "C" __global__ void saxpy(const float *x, float *y, float a, int n) {
    if (threadIdx.x < n) y[threadIdx.x] += a * x[threadIdx.x];
}
"""


def attribute() -> None:
    from cuda.bindings import driver as bindings

    typed, bare = (ctypes.CDLL(driver._library.path).cuDeviceGetAttribute for _ in range(2))
    typed.argtypes = POINTER(c_int), c_int, c_int
    names = {
        "ours": driver.device_get_attribute,
        "WARP": driver.DeviceAttribute.WARP_SIZE,
        "theirs": bindings.cuDeviceGetAttribute,
        "THEIR_WARP": bindings.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_WARP_SIZE,
        **{"typed": typed, "bare": bare, "c_int": c_int, "byref": byref},
    }
    contenders = {
        "cubind": "ours(WARP, 0)",
        "ctypes with argtypes": "v = c_int(); typed(byref(v), 10, 0); v.value",
        "floor: ctypes with no checks at all": "v = c_int(); bare(byref(v), 10, 0); v.value",
        "cuda.bindings": "theirs(THEIR_WARP, 0)",
    }
    measure.statements(
        "device_get_attribute", "0.8x of ctypes with argtypes", contenders, names, 10_000
    )


def launch() -> None:
    import cupy
    import numpy
    import torch
    from cuda.bindings import driver as bindings

    x, y = torch.ones(2, 32, device="cuda")
    program = nvrtc.Program(SOURCE)
    program.compile(["-arch=sm_{}{}".format(*driver.device_compute_capability(0))])
    function = driver.Module(program.get_cubin()).get_function("saxpy")
    names = {
        **{"ours": driver.launch_kernel, "function": function, "x": x, "y": y},
        **{"theirs": bindings.cuLaunchKernel, "handle": bindings.CUfunction(int(function))},
        "types": (c_void_p, c_void_p, c_float, c_int),
        **{"raw": cupy.RawKernel(SOURCE, "saxpy"), "cx": cupy.asarray(x), "cy": cupy.asarray(y)},
        **{"float32": numpy.float32, "int32": numpy.int32},
    }
    values = "(x.data_ptr(), y.data_ptr(), 2.0, 32)"
    contenders = {
        "cubind": "ours(function, 1, 1, 1, 32, 1, 1, 0, None, (x, y, 2.0, 32))",
        "cuda.bindings": f"theirs(handle, 1, 1, 1, 32, 1, 1, 0, 0, ({values}, types), 0)",
        "CuPy's RawKernel": "raw((1,), (32,), (cx, cy, float32(2.0), int32(32)))",
    }
    measure.statements(
        "kernel launch", "1.0x of both", contenders, names, 500, driver.ctx_synchronize
    )


def reduction() -> None:
    import torch

    x, y = torch.ones(4, 8, 4, 4, device="cuda"), torch.ones(4, 8, 1, 1, device="cuda")
    handle, op = cudnn.Handle(), cudnn.Reduction(cudnn.ReduceTensorOp.ADD, cudnn.DataType.FLOAT)
    descriptors = xd, yd = [cudnn.TensorDescriptor.from_array(each) for each in (x, y)]
    size = handle.get_reduction_workspace_size(op, xd, yd)
    space = torch.empty(size, dtype=torch.uint8, device="cuda")
    # Descriptors of its own, since ours stop caching their sizes once their addresses are out.
    copies = [cudnn.TensorDescriptor(*each.get_nd()) for each in descriptors]
    h, o, a, c = (c_void_p(int(each)) for each in (handle, op, *copies))
    px, py, ps = (c_void_p(each.data_ptr()) for each in (x, y, space))
    one, zero = byref(c_float(1)), byref(c_float(0))
    names = {
        **{"handle": handle, "op": op, "space": space, "xd": xd, "x": x, "yd": yd, "y": y},
        "bare": ctypes.CDLL(cudnn._library.path).cudnnReduceTensor,
        "prebuilt": (h, o, None, c_size_t(0), ps, c_size_t(size), one, a, px, zero, c, py),
    }
    assert names["bare"](*names["prebuilt"]) == 0
    names |= {"h": h, "o": o, "a": a, "c": c, "one": one, "zero": zero, "P": c_void_p.from_param}
    facts = "{0}.is_cuda, {0}.is_contiguous(), {0}.nbytes, {0}.dtype"
    asked = f"{facts.format('x')}, {facts.format('y')}, space.is_cuda, space.is_contiguous()"
    passed = (
        "bare(h, o, None, None, P(space.data_ptr()), P(space.nbytes), "
        "one, a, P(x.data_ptr()), zero, c, P(y.data_ptr()))"
    )
    contenders = {
        "cubind": "handle.reduce_tensor(op, None, space, 1.0, xd, x, 0.0, yd, y)",
        "ctypes with prebuilt arguments": "bare(*prebuilt)",
        "that, with addresses from the tensors": passed,
        "floor: that, and asking what is checked": f"{asked}; {passed}",
    }
    measure.statements("reduce_tensor", "1.2x", contenders, names, 500, driver.ctx_synchronize)


def run() -> None:
    driver.init()
    print(f"\nGPU: {driver.device_get_name(0)}")
    attribute()
    launch()
    reduction()

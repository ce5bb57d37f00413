"""A call or two of each further library, for `gpu`."""

import ctypes
from collections.abc import Iterator
from typing import Any

from cubind import cufft, curand, cusolver, cusparse, nccl, nvjitlink, nvml, nvrtc, nvtx, runtime

from .measure import Row

N = 32
NVMATH = "nvmath.bindings"


def _cufft(names: dict[str, Any]) -> Iterator[Row]:
    import torch
    from nvmath.bindings import cufft as nv

    names["z"], names["w"] = torch.zeros(2, N, dtype=torch.complex64, device="cuda")
    names |= {"fft": cufft.Plan.from_1d(N, cufft.Type.C2C), "nv_fft": nv}
    names["nv_plan"] = nv.create()
    nv.make_plan1d(names["nv_plan"], N, nv.Type.C2C, 1)
    nv.set_stream(names["nv_plan"], names["current"])
    theirs = "nv_fft.exec_c2c(nv_plan, z.data_ptr(), w.data_ptr(), -1)"
    yield Row("cufft exec_c2c", "fft.exec_c2c(z, w, -1)", NVMATH, theirs, "torch.fft.fft(z, out=w)")


def _curand(names: dict[str, Any]) -> Iterator[Row]:
    from nvmath.bindings import curand as nv

    kind = curand.RngType.PSEUDO_PHILOX4_32_10
    names |= {"rng": curand.Generator(kind), "nv_rand": nv, "nv_rng": nv.create_generator(kind)}
    nv.set_stream(names["nv_rng"], names["current"])
    theirs = f"nv_rand.generate_uniform(nv_rng, c.data_ptr(), {N * N})"
    yield Row("curand generate_uniform", "rng.generate_uniform(c)", NVMATH, theirs, "c.uniform_()")


def _cusparse(names: dict[str, Any]) -> Iterator[Row]:
    import torch
    from nvmath.bindings import cusparse as nv

    offsets, columns = (torch.arange(n, dtype=torch.int32, device="cuda") for n in (N + 1, N))
    values, u, v = torch.ones(3, N, device="cuda")
    index, real = cusparse.IndexType.INDEX_32I, cusparse.DataType.R_32F

    def described() -> tuple[Any, ...]:
        kinds = index, index, cusparse.IndexBase.ZERO, real
        matrix = cusparse.create_csr(N, N, N, offsets, columns, values, *kinds)
        return matrix, *map(cusparse.DnVecDescr.from_array, (u, v))

    names |= dict(zip(("mat", "vx", "vy"), described(), strict=True))
    names["their_descriptors"] = theirs = described()
    names |= dict(zip(("nv_mat", "nv_vx", "nv_vy"), map(int, theirs), strict=True))
    names |= {"sparse": cusparse.Handle(), "nv_sp": nv, "nv_sparse": nv.create(), "REAL": real}
    names |= {"csr": torch.sparse_csr_tensor(offsets, columns, values), "u": u, "v": v}
    nv.set_stream(names["nv_sparse"], names["current"])
    yield Row(
        "cusparse spmv",
        "sparse.spmv(0, 1.0, mat, vx, 0.0, vy, REAL, 0, space)",
        NVMATH,
        "nv_sp.sp_mv(nv_sparse, 0, one, nv_mat, nv_vx, zero, nv_vy, 0, 0, space.data_ptr())",
        "torch.mv(csr, u, out=v)",
    )


def _cusolver(names: dict[str, Any]) -> Iterator[Row]:
    import torch
    from nvmath.bindings import cusolverDn as nv

    names |= {"eye": torch.eye(N, device="cuda"), "work": torch.zeros(1 << 20, device="cuda")}
    names["info"] = torch.zeros((), dtype=torch.int32, device="cuda")
    names |= {"solver": cusolver.Handle(), "nv_dn": nv, "nv_solver": nv.create()}
    nv.set_stream(names["nv_solver"], names["current"])
    yield Row(
        "cusolver spotrf",
        f"solver.spotrf(0, {N}, eye, {N}, work, info)",
        NVMATH,
        f"nv_dn.spotrf(nv_solver, 0, {N}, eye.data_ptr(), {N}, work.data_ptr(), 1 << 20, "
        "info.data_ptr())",
        "torch.linalg.cholesky_ex(eye, out=(c, info))",
    )


def _nccl(names: dict[str, Any]) -> Iterator[Row]:
    """No compiled binding is at hand, so the peer is the C function through ctypes."""
    names["comm"], names["their_comm"] = (nccl.Comm(1, nccl.get_unique_id(), 0) for _ in range(2))
    words = names["a"].data_ptr(), names["b"].data_ptr(), N, nccl.DataType.FLOAT32, 0
    words += int(names["their_comm"]), names["current"]
    names["words"] = [ctypes.c_void_p(int(each)) for each in words]
    names |= {"nccl": nccl, "bare": nccl._library.load().ncclAllReduce}
    names["FLOAT"] = nccl.DataType.FLOAT32
    ours = f"nccl.all_reduce(a, b, {N}, FLOAT, 0, comm)"
    yield Row("nccl all_reduce", ours, "the bare call", "bare(*words)")


def _of_the_host(names: dict[str, Any]) -> Iterator[Row]:
    from cuda.bindings import nvjitlink as their_nvjitlink
    from cuda.bindings import nvml as their_nvml
    from cuda.bindings import nvrtc as their_nvrtc
    from cuda.bindings import runtime as their_runtime

    nvml.init()
    their_nvml.init_v2()
    names |= {
        "nvml": nvml,
        "nvrtc": nvrtc,
        "runtime": runtime,
        "nvjitlink": nvjitlink,
        "nvtx": nvtx,
    }
    names |= {"cu_nvml": their_nvml, "cu_nvrtc": their_nvrtc, "cu_rt": their_runtime}
    names |= {"cu_link": their_nvjitlink, "gpu": nvml.device_get_handle_by_index(0)}
    names["cu_gpu"] = their_nvml.device_get_handle_by_index_v2(0)
    for ours, theirs in (
        ("runtime.get_device()", "cu_rt.cudaGetDevice()"),
        ("runtime.memset_async(c, 0)", "cu_rt.cudaMemsetAsync(c.data_ptr(), 0, 4096, cu_current)"),
        ("nvml.device_get_index(gpu)", "cu_nvml.device_get_index(cu_gpu)"),
        ("nvrtc.version()", "cu_nvrtc.nvrtcVersion()"),
        ("nvjitlink.version()", "cu_link.version()"),
    ):
        yield Row(ours.partition("(")[0].replace(".", " "), ours, "cuda.bindings", theirs)
    yield Row("nvtx mark", "nvtx.mark('here')", operator="torch.cuda.nvtx.mark('here')")


def rows(names: dict[str, Any]) -> Iterator[Row]:
    for each in (_cufft, _curand, _cusparse, _cusolver, _nccl, _of_the_host):
        yield from each(names)

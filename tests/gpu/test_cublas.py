import pytest

import cubind
from cubind import cublas, cublaslt, cutlass

from .support import close, randn, require_gpu, scratch

torch = require_gpu("torch")
N, T, LOWER = cublas.Operation.N, cublas.Operation.T, cublas.FillMode.LOWER
LEFT, NON_UNIT = cublas.SideMode.LEFT, cublas.DiagType.NON_UNIT
TYPES = {"s": torch.float32, "d": torch.float64, "c": torch.complex64, "z": torch.complex128}


@pytest.fixture
def handle():
    with cublas.Handle() as made:
        yield made


class Family:
    """The routines of one element type, with 32-bit or 64-bit sizes."""

    def __init__(self, handle, letter, suffix):
        self.handle, self.letter, self.suffix, self.dtype = handle, letter, suffix, TYPES[letter]
        self.complex = self.dtype.is_complex
        self.alpha = 0.5 + 2j if self.complex else 0.5

    def __getattr__(self, name):
        return self.named(self.letter + name)

    def named(self, name):
        return getattr(self.handle, name + self.suffix)

    def vector(self, n):
        return randn(n, dtype=self.dtype)

    def matrix(self, rows, columns, batch=()):
        return randn(*batch, columns, rows, dtype=self.dtype).mT  # column-major

    def triangle(self, n):
        return (self.matrix(n, n).tril() + 4 * torch.eye(n, device="cuda")).mT.contiguous().mT


@pytest.fixture(params=[letter + suffix for letter in TYPES for suffix in ("", "_64")])
def f(request, handle):
    return Family(handle, request.param[0], request.param[1:])


def addresses(batch):
    return torch.tensor([each.data_ptr() for each in batch], device="cuda")


def test_level_1(f):
    x, y, real = f.vector(10), f.vector(5), {"c": "sc", "z": "dz"}.get(f.letter, f.letter)
    size = x.real.abs() + x.imag.abs() if f.complex else x.abs()
    close(f.named(f"{real}nrm2")(10, x, 1), x.norm())
    close(f.named(f"{real}asum")(10, x, 1), size.sum())
    assert f.named(f"i{f.letter}amax")(10, x, 1) == size.argmax() + 1
    assert f.named(f"i{f.letter}amin")(10, x, 1) == size.argmin() + 1
    close((f.dotu if f.complex else f.dot)(5, x, 2, y, 1), x[::2] @ y)
    expected = f.alpha * (f.alpha * x[::2] + y)
    f.axpy(5, f.alpha, x, 2, y, 1)
    f.scal(5, f.alpha, y, 1)
    f.swap(5, x, 1, y, 1)
    f.copy(5, x, 1, y, 1)
    close(y, expected)
    f.rot(5, x, 1, y, 1, 0.6, 0.8)
    close(x[:5], 1.4 * expected)
    with pytest.raises(ValueError, match="x has"):
        f.axpy(5, f.alpha, x, 3, y, 1)


def test_level_2(f):
    a, x, y = f.matrix(4, 6), f.vector(6), f.vector(4)
    f.gemv(N, 4, 6, f.alpha, a, 4, x, 1, 0, y, 1)
    close(y, f.alpha * a @ x)
    expected = a + torch.outer(y, x)
    (f.geru if f.complex else f.ger)(4, 6, 1, y, 1, x, 1, a, 4)
    close(a, expected)
    low, original = f.triangle(6), x.clone()
    f.trmv(LOWER, N, NON_UNIT, 6, low, 6, x, 1)
    close(x, low @ original)
    f.trsv(LOWER, N, NON_UNIT, 6, low, 6, x, 1)
    packed = torch.cat([low[i:, i] for i in range(6)])
    f.tpmv(LOWER, N, NON_UNIT, 6, packed, x, 1)
    close(x, low @ original)
    f.tpsv(LOWER, N, NON_UNIT, 6, packed, x, 1)
    diagonal = low.diagonal().contiguous()
    f.tbmv(LOWER, N, NON_UNIT, 6, 0, diagonal, 1, x, 1)
    f.tbsv(LOWER, N, NON_UNIT, 6, 0, diagonal, 1, x, 1)
    close(x, original)
    y = f.vector(6)
    f.gbmv(N, 6, 6, 0, 0, 1, diagonal, 1, x, 1, 0, y, 1)
    close(y, diagonal * x)
    f.symv(LOWER, 6, 1, low, 6, x, 1, 0, y, 1)
    close(y, (low + low.tril(-1).T) @ x)
    expected = low + torch.outer(x, x) + torch.outer(x, y) + torch.outer(y, x)
    f.syr(LOWER, 6, 1, x, 1, low, 6)
    f.syr2(LOWER, 6, 1, x, 1, y, 1, low, 6)
    close(low, expected.tril())


def test_level_3(f):
    a, b, c = f.matrix(5, 4), f.matrix(5, 3), f.matrix(4, 3)
    expected = f.alpha * a.T @ b + 2 * c
    f.gemm(T, N, 4, 3, 5, f.alpha, a, 5, b, 5, 2, c, 4)
    close(c, expected)
    square, other = f.matrix(5, 5), f.matrix(5, 4)
    f.syrk(LOWER, N, 5, 4, 1, a, 5, 0, square, 5)
    f.syr2k(LOWER, N, 5, 4, 1, a, 5, other, 5, 1, square, 5)
    f.syrkx(LOWER, N, 5, 4, 1, a, 5, a, 5, 1, square, 5)
    whole = 2 * a @ a.T + a @ other.T + other @ a.T
    close(square.tril(), whole.tril())
    low, out = f.triangle(5), f.matrix(5, 3)
    f.symm(LEFT, LOWER, 5, 3, 1, square, 5, b, 5, 0, out, 5)
    close(out, whole @ b, 1e-3)
    f.trmm(LEFT, LOWER, N, NON_UNIT, 5, 3, 1, low, 5, b, 5, out, 5)
    close(out, low @ b)
    f.trsm(LEFT, LOWER, N, NON_UNIT, 5, 3, 1, low, 5, out, 5)
    f.geam(N, N, 5, 3, 1, out, 5, 2, b, 5, out, 5)
    f.dgmm(LEFT, 5, 3, out, 5, low, 6, out, 5)
    close(out, 3 * low.diagonal()[:, None] * b)
    with pytest.raises(ValueError, match="c has"):
        f.gemm(T, N, 4, 3, 5, 1, a, 5, b, 5, 0, c, 5)


def test_batches(f):
    a, b, c = f.matrix(4, 5, [3]), f.matrix(5, 2, [3]), f.matrix(4, 2, [3])
    pointers = pa, pb, pc = [addresses(each) for each in (a, b, c)]
    f.gemm_strided_batched(N, N, 4, 2, 5, 1, a, 4, 20, b, 5, 10, 0, c, 4, 8, 3)
    f.gemm_batched(N, N, 4, 2, 5, 1, pa, 4, pb, 5, 1, pc, 4, 3)
    close(c, 2 * a @ b)
    f.gemv_strided_batched(N, 4, 5, 1, a, 4, 20, b, 1, 10, 0, c, 1, 8, 3)
    f.gemv_batched(N, 4, 5, 2, pa, 4, pb, 1, 1, pc, 1, 3)
    close(c[..., 0], 3 * (a @ b)[..., 0])
    if not f.complex:
        f.gemm_grouped_batched(
            [N], [N], [4], [2], [5], [1], pointers[0], [4], pb, [5], [0], pc, [4], [3]
        )
        close(c, a @ b)


@pytest.mark.parametrize("letter", TYPES)
def test_solvers(handle, letter):
    f = Family(handle, letter, "")
    a, b, inverse = f.matrix(4, 4, [2]), f.matrix(4, 1, [2]), f.matrix(4, 4, [2])
    expected, solution = a.inverse(), torch.linalg.solve(a, b)
    pa, pb, pi = addresses(a), addresses(b), addresses(inverse)
    pivots, info = (torch.ones(n, dtype=torch.int32, device="cuda") for n in (8, 2))
    f.matinv_batched(4, pa, 4, pi, 4, info, 2)
    close(inverse, expected, 1e-2)
    f.getrf_batched(4, pa, 4, pivots, info, 2)
    f.getri_batched(4, pa, 4, pivots, pi, 4, info, 2)
    assert f.getrs_batched(N, 4, 1, pa, 4, pivots, pb, 4, 2) == 0 and not info.any()
    close(inverse, expected, 1e-2)
    close(b, solution, 1e-2)


def test_pointer_modes(handle):
    x, result, two = randn(8), randn(1), torch.full((1,), 2.0, device="cuda")
    assert handle.srotg(3.0, 4.0) == pytest.approx((5, 1 / 0.6, 0.6, 0.8))
    with pytest.raises(TypeError, match="alpha must be a number in host pointer mode"):
        handle.sscal(8, two, x, 1)
    handle.set_pointer_mode(cublas.PointerMode.DEVICE)
    with pytest.raises(TypeError, match="alpha must be a device array in device pointer mode"):
        handle.sscal(8, 2, x, 1)
    expected = 2 * x.norm()
    handle.sscal(8, two, x, 1)
    assert handle.snrm2(8, x, 1, result=result) is result
    close(result[0], expected)


@pytest.mark.parametrize(
    "dtype, name, compute, tolerance",
    [
        (torch.float16, "R_16F", "16F", 5e-2),
        (torch.bfloat16, "R_16BF", "32F", 5e-2),
        (torch.complex128, "C_64F", "64F", 1e-10),
    ],
)
def test_gemm_ex_on_a_pytorch_stream(handle, dtype, name, compute, tolerance):
    kind, stream = cublas.DataType[name], torch.cuda.Stream()
    handle.set_stream(stream)
    handle.set_workspace(scratch(1 << 22))
    with torch.cuda.stream(stream):
        a, b, c = (randn(16, 16, dtype=dtype) for _ in range(3))
        handle.gemm_ex(
            N,
            N,
            16,
            16,
            16,
            2,
            b,
            kind,
            16,
            a,
            kind,
            16,
            0,
            c,
            kind,
            16,
            cublas.ComputeType[f"COMPUTE_{compute}"],
        )
        close(c, 2 * a @ b, tolerance)


def test_host_transfers():
    host, back, device = torch.randn(12), torch.zeros(12), randn(12)
    cublas.set_matrix(3, 4, 4, host, 3, device, 3)
    cublas.get_vector(12, 4, device, 1, back, 1)
    assert torch.equal(host, back)


def test_lt_matmul_with_an_epilogue():
    F32, Attribute = cublaslt.DataType.R_32F, cublaslt.MatmulDescAttributes
    a, b, d, bias, stream = (
        randn(16, 32).T,
        randn(8, 16).T,
        randn(8, 32).T,
        randn(32),
        torch.cuda.Stream(),
    )
    op = cublaslt.MatmulDesc(cublaslt.ComputeType.COMPUTE_32F, F32)
    op.set_attribute(Attribute.EPILOGUE, cublaslt.Epilogue.RELU_BIAS)
    op.set_attribute(Attribute.BIAS_POINTER, bias.clone())
    ad, bd, dd = (cublaslt.MatrixLayout(F32, *each.shape, each.shape[0]) for each in (a, b, d))
    stream.wait_stream(torch.cuda.current_stream())
    with cublaslt.Handle() as handle:
        found = handle.matmul_algo_get_heuristic(op, ad, bd, dd, dd, cublaslt.MatmulPreference(), 4)
        algo = found[0].algo
        assert handle.matmul_algo_check(op, ad, bd, dd, dd, algo).workspaceSize == 0
        handle.matmul(op, 2.0, a, ad, b, bd, 0.0, None, dd, d, dd, algo, None, stream)
        stream.synchronize()
        close(d, (2 * a @ b + bias[:, None]).relu())
        with pytest.raises(ValueError, match="a has 512 bytes, but 2048"):
            handle.matmul(op, 2.0, b, ad, b, bd, 0.0, d, dd, d, dd)


def test_lt_algorithms_and_transform():
    F32, handle = cublaslt.DataType.R_32F, cublaslt.Handle()
    types = cublaslt.ComputeType.COMPUTE_32F, *[F32] * 5
    first = handle.matmul_algo_get_ids(*types)[0]
    algo, Config = handle.matmul_algo_init(*types, first), cublaslt.MatmulAlgoConfigAttributes
    capabilities = {
        each: cublaslt.matmul_algo_cap_get_attribute(algo, each)
        for each in cublaslt.MatmulAlgoCapAttributes
    }
    assert isinstance(capabilities[cublaslt.MatmulAlgoCapAttributes.TILE_IDS], tuple)
    tile = cublaslt.MatmulTile.TILE_64X64
    cublaslt.matmul_algo_config_set_attribute(algo, Config.TILE_ID, tile)
    config = {each: cublaslt.matmul_algo_config_get_attribute(algo, each) for each in Config}
    assert config[Config.ID] == first and config[Config.TILE_ID] is tile
    op, a, c = cublaslt.MatrixTransformDesc(F32), randn(4, 4), randn(4, 4)
    op.set_attribute(cublaslt.MatrixTransformDescAttributes.TRANSA, T)
    layout = cublaslt.MatrixLayout(F32, 4, 4, 4)
    handle.matrix_transform(op, 3.0, a, layout, 0.0, None, None, c, layout)
    close(c, 3 * a.T)


def test_a_matrix_transform_is_an_operation(handle):
    try:
        transform = cutlass.MatrixTransform(cutlass.MatrixTransform.Transpose)
    except cubind.LibraryError as error:
        pytest.skip(str(error))
    a, c = randn(3, 4), randn(4, 3)
    handle.sgeam(transform, N, 3, 4, 1, a, 4, 0, None, 3, c, 3)
    assert torch.equal(c, a.T)
    with pytest.raises(ValueError, match="not in a host array"):
        cutlass.TensorRefF32RowMajor(a, 4).at((0, 0))

"""cuSPARSE's routines for any format, in each precision, against NumPy."""

import gc

import numpy as np
import pytest

from cubind import cusparse, driver
from cubind.cusparse import DnMatDescr, DnVecDescr, SpMatDescr

from .support import busy, compile_ltoir, require_gpu

torch, sparse = require_gpu("torch"), require_gpu("scipy.sparse")

from .routines import VARIANTS, Routines, device, host, scratch  # noqa: E402

M, N, I32 = 8, 12, cusparse.IndexType.INDEX_32I


class Generic(Routines):
    def __call__(self, name, query=None, **given):
        given = {"op_a": 0, "op_b": 0, "op_x": 0, "alpha": 2, "beta": 0, "alg": 0} | given
        if query and "buffer" not in given:
            given["buffer"] = scratch(self.call(f"{query}_buffer_size", given))
        return self.call(name, given)

    def matrix(self, rows=M, columns=N):
        return self.randn(rows, columns) * (self.random.random((rows, columns)) < 0.4)

    def described(self, dense, kind="csr", prefix="create_"):
        """The arrays live only through the descriptor."""
        it, make = getattr(sparse, f"{kind}_array")(dense), getattr(cusparse, prefix + kind)
        indices = (it.row, it.col) if kind == "coo" else (it.indptr, it.indices)
        arrays = *(device(each, "i4") for each in indices), device(it.data)
        return make(*dense.shape, it.nnz, *arrays, *[I32] * (1 + (kind != "coo")), 0, self.type)

    def empty(self, rows, columns):
        offsets = self.zeros(rows + 1, dtype="i4")
        return SpMatDescr(rows, columns, 0, offsets, None, None, I32, I32, 0, self.type)

    def grow(self, it):
        nnz = it.get_size()[2]
        it.csr_set_pointers(it.row_offsets, self.zeros(nnz, dtype="i4"), self.zeros(nnz))

    def dense(self, it):
        out = self.zeros(*it.get_size()[:2])
        self("sparse_to_dense", "sparse_to_dense", mat_a=it, mat_b=DnMatDescr.from_array(out))
        return host(out)


@pytest.fixture(params=VARIANTS)
def it(request):
    return Generic(cusparse, request.param)


@pytest.mark.parametrize("kind", ["csr", "csc", "coo"])
@pytest.mark.parametrize("prefix", ["create_", "create_const_"])
def test_products(it, kind, prefix):
    whole, x, b = it.matrix(), it.randn(N), it.randn(N, 3)
    a, y, c = it.described(whole, kind, prefix), it.zeros(M), it.zeros(M, 3)
    gc.collect()
    it.same(it.dense(a), whole)
    vectors = {"vec_x": DnVecDescr.from_array(device(x)), "vec_y": DnVecDescr.from_array(y)}
    matrices = {"mat_b": DnMatDescr.from_array(device(b)), "mat_c": DnMatDescr.from_array(c)}
    for name, given in (("spmv", vectors), ("spmm", matrices)):
        given |= {"mat_a": a, "buffer": scratch(it(f"{name}_buffer_size", mat_a=a, **given))}
        it(f"{name}_preprocess", **given), it(name, **given)
    it.same(y, 2 * whole @ x), it.same(c, 2 * whole @ b)


@pytest.mark.parametrize("prefix", ["create_", "create_const_"])
def test_blocks_and_slices(it, prefix):
    whole, x, y = it.randn(4, 4), it.randn(4), it.zeros(4)
    blocks = device(whole.reshape(2, 2, 2, 2).transpose(0, 2, 1, 3).ravel())
    offsets, indices = device([0, 2, 4], "i4"), device([0, 1, 0, 1], "i4")
    make, types = lambda kind, *given: getattr(cusparse, prefix + kind)(*given), (
        I32,
        I32,
        0,
        it.type,
    )
    slices = device([0, 16], "i4"), device(np.arange(16) // 4, "i4"), device(whole.T.ravel())
    vectors = {"vec_x": make("dn_vec", 4, device(x), it.type), "vec_y": DnVecDescr.from_array(y)}
    for a in (
        make("bsr", 2, 2, 4, 2, 2, offsets, indices, blocks, *types, cusparse.Order.ROW),
        make("sliced_ell", 4, 4, 16, 16, 4, *slices, *types),
    ):
        it("spmv", "spmv", mat_a=a, **vectors)
        it.same(y, 2 * whole @ x)
    if it.dtype.kind == "f":
        a = make("blocked_ell", 4, 4, 2, 4, indices, device(whole.ravel()), *types[1:])
        b = make("dn_mat", 4, 4, 4, device(whole.T.ravel()), it.type, cusparse.Order.COL)
        c = it.zeros(16).view(4, 4).T
        it("spmm", "spmm", mat_a=a, mat_b=b, mat_c=DnMatDescr.from_array(c))
        it.same(c, 2 * whole @ whole, 10)


def test_vectors(it):
    x, y, places = it.randn(3), it.randn(M), [1, 4, 6]
    values, other = device(x), device(y)
    vec_x = cusparse.SpVecDescr(M, 3, device(places, "i4"), values, I32, 0, it.type)
    given = {"vec_x": vec_x, "vec_y": DnVecDescr.from_array(other)}
    it.same(it("spvv", "spvv", **given), x @ y[places])
    it("axpby", **given, beta=1)
    y[places] += 2 * x
    it.same(other, y)
    it("rot", **given, c_coeff=0, s_coeff=1)
    it.same(values, y[places]), it.same(other[places], -x)
    it("gather", **given), it.same(values, -x)
    values.zero_(), it("scatter", **given)
    assert not other[places].any()


@pytest.mark.parametrize("name", ["spsv", "spsm"])
def test_triangular_systems(it, name):
    whole = np.tril(it.matrix(M, M)) + 4 * np.eye(M, dtype=it.dtype)
    right, a = it.randn(M) if name == "spsv" else it.randn(M, 3), it.described(whole)
    a.set_attribute(cusparse.SpMatAttribute.FILL_MODE, cusparse.FillMode.LOWER)
    cls = DnVecDescr if name == "spsv" else DnMatDescr
    x, y = cls.from_array(device(right)), cls.from_array(device(0 * right))
    given = {"mat_a": a, "vec_x": x, "vec_y": y, "mat_b": x, "mat_c": y}
    given[f"{name}_descr"] = getattr(cusparse, f"{name}_create_descr")()
    it(f"{name}_analysis", name, **given), it(f"{name}_solve", **given)
    it.same(y.values, 2 * np.linalg.solve(whole, right))
    it(f"{name}_update_matrix", **given, new_values=a.values.mul_(2), update_part=0)
    it(f"{name}_solve", **given)
    it.same(y.values, np.linalg.solve(whole, right))


def test_dense_to_sparse_and_sampling(it):
    whole, a, b = it.matrix(), it.randn(M, 4), it.randn(4, N)
    given = {"mat_a": DnMatDescr.from_array(device(whole)), "mat_b": (c := it.empty(M, N))}
    given["buffer"] = scratch(it("dense_to_sparse_buffer_size", **given))
    it("dense_to_sparse_analysis", **given)
    with pytest.raises(ValueError, match="col_indices of the SpMatDescr is None"):
        it("dense_to_sparse_convert", **given)
    it.grow(c), it("dense_to_sparse_convert", **given)
    it.same(it.dense(c), whole)
    given = {f"mat_{k}": DnMatDescr.from_array(device(v)) for k, v in (("a", a), ("b", b))}
    given |= {"mat_c": c, "buffer": scratch(it("sddmm_buffer_size", **given, mat_c=c))}
    it("sddmm_preprocess", **given), it("sddmm", **given)
    it.same(it.dense(c), 2 * a @ b * (whole != 0))


@pytest.mark.parametrize("way", ["plain", "in chunks", "reuse"])
def test_sparse_products(it, way):
    a, b, c = it.matrix(), it.matrix(N, M), it.empty(M, M)
    given = {"mat_a": it.described(a), "mat_b": it.described(b), "mat_c": c}
    given |= {"spgemm_descr": (state := cusparse.SpGEMMDescr()), "chunk_fraction": 0.5}
    given["alg"] = cusparse.SpGEMMAlg.ALG3 if way == "in chunks" else cusparse.SpGEMMAlg.DEFAULT

    def twice(name, number):
        nbytes = it(name, **given, **{f"external_buffer{number}": None})
        it(name, **given, **{f"external_buffer{number}": scratch(nbytes)})

    def with_rooms(name, sizes):
        rooms = {f"external_buffer{k}": scratch(n) for k, n in sizes.items()}
        return it(name, **given, **rooms, **{f"buffer_size{k}": n for k, n in sizes.items()})

    if way == "reuse":
        twice("spgemm_reuse_work_estimation", 1)
        sizes = with_rooms("spgemm_reuse_nnz", {2: 0, 3: 0, 4: 0})
        with_rooms("spgemm_reuse_nnz", dict(enumerate(sizes, 2)))
        it.grow(c), twice("spgemm_reuse_copy", 5), it("spgemm_reuse_compute", **given)
    else:
        twice("spgemm_work_estimation", 1)
        assert state.get_num_products() == ((a != 0) * 1 @ (b != 0)).sum()
        if way == "in chunks":
            nbytes, _ = with_rooms("spgemm_estimate_memory", {3: 0})
            _, nbytes = with_rooms("spgemm_estimate_memory", {3: nbytes})
            it("spgemm_compute", **given, external_buffer2=scratch(nbytes))
        else:
            twice("spgemm_compute", 2)
        it.grow(c), it("spgemm_copy", **given)
    it.same(it.dense(c), 2 * a @ b)


def test_new_values():
    it = Generic(cusparse, "s")
    a, b = it.described(whole := it.matrix()), DnMatDescr.from_array(it.zeros(N, 3))
    a.set_values(device(2 * whole[whole != 0]))
    b.set_values(device(right := it.randn(N, 3)))
    it("spmm", "spmm", mat_a=a, mat_b=b, mat_c=DnMatDescr.from_array(c := it.zeros(M, 3)))
    it.same(c, 4 * whole @ right)


def test_batches_streams_and_device_scalars():
    it = Generic(cusparse, "s")
    whole, b = it.matrix(), it.randn(2, N, 3)
    a, c = it.described(whole), torch.zeros(2, M, 3, device="cuda")
    given = {
        "mat_a": a,
        "mat_b": DnMatDescr.from_array(right := device(b)),
        "mat_c": DnMatDescr.from_array(c),
    }
    a.csr_set_strided_batch(2, 0, 0)
    it.handle.set_pointer_mode(cusparse.PointerMode.DEVICE)
    given |= {"alpha": device([3], "f4"), "beta": device([0], "f4")}
    with busy(torch.cuda.Stream()):
        right.neg_()
        it("spmm", "spmm", **given)
        it.same(c, -3 * whole @ b)
    a.csr_set_strided_batch(2, 0, a.get_size()[2])
    with pytest.raises(ValueError, match="col_indices of the SpMatDescr has"):
        it("spmm", "spmm", **given)


def test_a_named_stream():
    it, side = Generic(cusparse, "s"), torch.cuda.Stream()
    a, x, y = it.described(whole := it.matrix()), device(right := it.randn(N)), it.zeros(M)
    given = {"mat_a": a, "vec_x": DnVecDescr.from_array(x), "vec_y": DnVecDescr.from_array(y)}
    it("spmv", "spmv", **given), it.handle.set_stream(side)
    assert int(it.handle.get_stream()) == side.cuda_stream
    with busy(side):
        x.neg_(), it("spmv", "spmv", **given)
        it.same(y, -2 * whole @ right)


@pytest.fixture(scope="module")
def operators():
    """Those of `A @ B + C`, as LTO-IR."""
    found = {}
    for key, name, sign in (
        ("add_operation", "add_op", "+"),
        ("mul_operation", "mul_op", "*"),
        ("epilogue", "epilogue", "+"),
    ):
        source = f"__device__ float {name}(float a, float b) {{ return a {sign} b; }}"
        found[f"{key}_ltoir_buffer"] = compile_ltoir(source)
    return found


def test_a_product_with_operators_of_our_own(operators):
    it = Generic(cusparse, "s")
    whole, right, c = it.matrix(), it.randn(N, 4), torch.zeros(M, 4, device="cuda")
    a, b = it.described(whole), DnMatDescr.from_array(torch.tensor(right, device="cuda"))
    given = {"mat_a": a, "mat_b": b, "mat_c": DnMatDescr.from_array(c)}
    plan, nbytes = it("spmm_op_create_plan", **given, **operators)
    room = driver.mem_alloc(nbytes)  # which tells of no stream, so only the matrices can
    cusparse.spmm_op(plan, room), it.same(c, whole @ right)
    with busy(torch.cuda.Stream()):
        b.set_values(2 * b.values), cusparse.spmm_op(plan, room)
        it.same(c, 3 * whole @ right)
    with pytest.raises(ValueError, match="buffer has"):
        cusparse.spmm_op(plan, scratch(nbytes - 1))
    b.set_values(it.zeros(3))
    with pytest.raises(ValueError, match="values of the DnMatDescr has"):
        cusparse.spmm_op(plan, room)
    b.set_values(torch.tensor(right, device="cuda")), cusparse.spmm_op(plan, room)
    for each in (it.handle, *given.values()):
        each.close()
    cusparse.spmm_op(plan, room), it.same(c, 5 * whole @ right)
    plan.close()

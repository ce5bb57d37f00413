"""Each family of cuSOLVER's routines, in each precision, against NumPy and SciPy."""

import numpy as np
import pytest

from cubind import cusolver

from .support import require_gpu

torch, linalg = require_gpu("torch"), require_gpu("scipy.linalg")

from .routines import VARIANTS, Routines, device, host, packed, scratch  # noqa: E402

LOWER, VECTOR = cusolver.FillMode.LOWER, cusolver.EigMode.VECTOR
LEFT, RIGHT, PLAIN = cusolver.SideMode.LEFT, cusolver.SideMode.RIGHT, cusolver.Operation.N
M, N = 7, 5
FOR_COMPLEX = {"or": "un", "syev": "heev", "sygv": "hegv", "sytrd": "hetrd"}


class Solver(Routines):
    def __call__(self, stem, letter=None, **given):
        """With a workspace of just the size that its query gives."""
        for real, other in FOR_COMPLEX.items() if self.dtype.kind == "c" and letter is None else ():
            stem = other + stem.removeprefix(real) if stem.startswith(real) else stem
        name, info = (letter or self.letter) + stem, self.zeros(
            given.get("batch_size", 1), dtype="i4"
        )
        usual = {"params": None, "uplo": LOWER, "n": N, "jobz": VECTOR, "trans": PLAIN, "nrhs": 2}
        given = usual | {"info": info, "info_array": info, "workspace": None} | given
        if hasattr(cusolver, f"{name}_buffer_size"):
            sizes = np.atleast_1d(self.call(f"{name}_buffer_size", given)).tolist()
            given["work"] = scratch(sizes[-1] * self.dtype.itemsize)
            given["workspace"], given["buffer_on_host"] = scratch(sizes[-1]), bytearray(sizes[-1])
            given["buffer_on_device"] = scratch(sizes[-2]) if sizes[1:] else None
        result = self.call(name, given)
        assert not info.any()
        return result

    def positive(self):
        root = self.randn(N, N)
        return root @ root.conj().T + N * np.eye(N, dtype=self.dtype)

    def reals(self, *shape):
        return self.zeros(*shape, dtype=self.real)


@pytest.fixture(params=VARIANTS)
def it(request):
    return Solver(cusolver, request.param)


@pytest.fixture(params=[None, "x"], ids=["typed", "x"])
def letter(request):
    return request.param


def stacked(matrices):
    return device(np.concatenate([each.T.ravel() for each in matrices]))


def unstacked(tensor, rows, columns):
    return host(tensor).reshape(-1, columns, rows).transpose(0, 2, 1)


def test_cholesky(it, letter):
    whole, right = it.positive(), it.randn(N, 2)
    it("potrf", letter, a=(a := device(whole)))
    it.same(np.tril(host(a)), factor := np.linalg.cholesky(whole))
    it("potrs", letter, a=a, b=(b := device(right)))
    it.same(b, np.linalg.solve(whole, right))
    it("potri", a=a)
    it.same(np.tril(host(a)), np.tril(np.linalg.inv(whole)))
    it("lauum", a=(a := device(factor)))
    it.same(np.tril(host(a)), np.tril(factor.conj().T @ factor))
    it("trtri", "x", a=(a := device(factor)), diag=cusolver.DiagType.NON_UNIT)
    it.same(a, np.linalg.inv(factor))


def test_batched_cholesky(it):
    wholes, right = [it.positive() for _ in range(3)], it.randn(N)
    a, b = [*map(device, wholes)], [device(right) for _ in wholes]
    it("potrf_batched", a_array=a, lda=N + 1, batch_size=3)
    it("potrs_batched", a=a, lda=N + 1, b=b, ldb=N, nrhs=1, batch_size=3)
    it.same(torch.stack(b), [np.linalg.solve(each, right) for each in wholes])


def test_lu(it, letter):
    whole, right, pivots = (
        it.randn(N, N),
        it.randn(N, 2),
        it.zeros(N, dtype="i8" if letter else "i4"),
    )
    it("getrf", letter, m=N, a=(a := device(whole)), ipiv=pivots)
    it("getrs", letter, a=a, ipiv=pivots, b=(b := device(right)))
    it.same(b, np.linalg.solve(whole, right))
    it("laswp", a=(swapped := device(whole)), k1=1, k2=N, ipiv=pivots.int(), incx=1)
    it.same(swapped, (np.tril(host(a), -1) + np.eye(N)) @ np.triu(host(a)))


def test_symmetric_indefinite(it):
    half, right, pivots = it.randn(N, N), it.randn(N, 2), it.zeros(N, dtype="i4")
    it("sytrf", a=(a := device(whole := half + half.T)), ipiv=pivots)
    it("sytrs", "x", a=a, ipiv=pivots.long(), b=(b := device(right)))
    it.same(b, np.linalg.solve(whole, right))
    if cusolver.get_version() <= 12004:
        with pytest.raises(ValueError, match="does nothing"):
            it("sytri", a=a, ipiv=pivots)
    else:
        it("sytri", a=a, ipiv=pivots)
        it.same(np.tril(host(a)), np.tril(np.linalg.inv(whole)))


def test_qr(it, letter):
    whole, other, tau = it.randn(M, N), it.randn(M, 2), it.zeros(N)
    it("geqrf", letter, m=M, a=(a := device(whole)), tau=tau)
    upper, v = np.triu(host(a)), np.tril(host(a), -1) + np.eye(M, N, dtype=it.dtype)
    it("ormqr", side=LEFT, m=M, n=2, k=N, a=a, tau=tau, c=(c := device(other)))
    modes = {"direct": cusolver.DirectMode.FORWARD, "storev": cusolver.StorevMode.COLUMNWISE}
    it("larft", "x", **modes, n=M, k=N, v=device(v), tau=tau, t=(t := it.zeros(N, N)))
    it.same(c, other - v @ np.triu(host(t)) @ v.conj().T @ other)
    it("orgqr", m=M, k=N, a=a, tau=tau)
    it.same(host(a) @ upper[:N], whole)


def test_bidiagonal(it):
    whole, d, e, tauq, taup = it.randn(M, N), it.reals(N), it.reals(N - 1), it.zeros(N), it.zeros(N)
    it("gebrd", m=M, a=(q := device(whole)), d=d, e=e, tauq=tauq, taup=taup)
    it("orgbr", side=RIGHT, m=N, k=M, a=(p := device(host(q)[:N])), tau=taup)
    it("orgbr", side=LEFT, m=M, k=N, a=q, tau=tauq)
    it.same(host(q) @ (np.diag(host(d)) + np.diag(host(e), 1)) @ host(p), whole)


def test_tridiagonal(it):
    whole, other = it.positive(), it.randn(N, 2)
    d, e, tau = it.reals(N), it.reals(N - 1), it.zeros(N - 1)
    it("sytrd", a=(a := device(whole)), d=d, e=e, tau=tau)
    it("ormtr", side=LEFT, m=N, n=2, a=a, tau=tau, c=(c := device(other)))
    it("orgtr", a=a, tau=tau)
    middle, q = np.diag(host(d)) + np.diag(host(e), 1) + np.diag(host(e), -1), host(a)
    it.same(q @ middle @ q.conj().T, whole)
    it.same(c, q @ other)


@pytest.mark.parametrize("stem", "syevd syevdx syevj sygvd sygvdx sygvj xsyevd xsyevdx".split())
def test_eigenvalues(it, stem):
    whole, other, w, info = it.positive(), it.positive(), it.reals(N), cusolver.SyevjInfo()
    info.set_tolerance(0), info.set_max_sweeps(50), info.set_sort_eig(1)
    given = {"a": device(whole), "b": device(other), "w": w, "itype": cusolver.EigType.TYPE_1}
    given |= {"range": cusolver.EigRange.I, "vl": 0, "vu": 0, "il": 1, "iu": 3}
    given["params"] = info if stem.endswith("j") else cusolver.Params()
    count = it(stem.removeprefix("x"), "x" if stem[0] == "x" else None, **given) or N
    other, vectors = other if "gv" in stem else np.eye(N), host(given["a"])[:, :count]
    it.same(w[:count], linalg.eigvalsh(whole, other)[: 3 if stem.endswith("dx") else N])
    it.same(whole @ vectors, other @ vectors * host(w[:count]))
    if stem.endswith("j"):
        assert it.handle.xsyevj_get_sweeps(info) > 0 <= it.handle.xsyevj_get_residual(info)


def test_batched_eigenvalues(it, letter):
    wholes, w = [it.positive() for _ in range(3)], it.reals(3 * N)
    stem, params = ("syev_batched", None) if letter else ("syevj_batched", cusolver.SyevjInfo())
    it(stem, letter, a=stacked(wholes), lda=N, w=w, batch_size=3, params=params)
    it.same(w, np.linalg.eigvalsh(wholes).ravel())


def test_eigenvalues_of_any_matrix(it):
    whole, w = it.randn(N, N), it.zeros(N, dtype=np.result_type(it.dtype, 1j))
    a, vr = device(whole), it.zeros(N, N)
    jobs = {"jobvl": cusolver.EigMode.NOVECTOR, "jobvr": VECTOR, "data_type_vl": it.type}
    it("geev", "x", **jobs, a=a, w=w, vl=None, ldvl=1, vr=vr, params=cusolver.Params())
    it.same(np.poly(host(w)), np.poly(whole), 10)


@pytest.mark.parametrize("is_whole", [False, True])
@pytest.mark.parametrize("stem", ["gesvd", "gesvdj", "xgesvd", "xgesvdp"])
def test_singular_values(it, stem, is_whole):
    whole, s, u, v = it.randn(M, N), it.reals(N), it.zeros(M, M if is_whole else N), it.zeros(N, N)
    (info := cusolver.GesvdjInfo()).set_tolerance(0), info.set_max_sweeps(50), info.set_sort_eig(1)
    job, params = "A" if is_whole else ord("S"), info if stem == "gesvdj" else None
    given = {"a": device(whole), "s": s, "u": u, "v": v, "vt": v, "rwork": it.reals(N - 1)}
    given |= {"m": M, "jobu": job, "jobvt": job, "econ": not is_whole, "params": params}
    it(stem.removeprefix("x"), "x" if stem[0] == "x" else None, **given)
    it.same(host(u)[:, :N] * host(s) @ (host(v) if stem[-1] == "d" else host(v).conj().T), whole)
    if params:
        assert it.handle.xgesvdj_get_sweeps(info) > 0 <= it.handle.xgesvdj_get_residual(info)


def test_singular_values_of_a_wide_matrix(it):
    whole, s, u, v = it.randn(N, M), it.reals(N), it.zeros(N, N), it.zeros(M, N)
    it("gesvdj", m=N, n=M, econ=1, a=device(whole), s=s, u=u, v=v, params=cusolver.GesvdjInfo())
    it.same(host(u) * host(s) @ host(v).conj().T, whole)


def test_routines_that_touch_the_padding_leave_it_as_it_was(it):
    def square():
        return packed(device(it.positive()))

    svd = {"m": N, "econ": 1, "a": square(), "s": it.reals(N), "u": square(), "v": square()}
    tall = svd | {"m": M, "a": device(it.randn(M, N)), "params": cusolver.GesvdjInfo()}
    eig = {"jobvl": cusolver.EigMode.NOVECTOR, "jobvr": VECTOR, "vl": None, "ldvl": 1}
    eig |= {"data_type_vl": it.type, "a": square(), "vr": square(), "params": cusolver.Params()}
    eig |= {"w": it.zeros(N, dtype=np.result_type(it.dtype, 1j))}
    for stem, letter, given, key, rows in (
        ("orgtr", None, {"tau": it.zeros(N - 1)}, "a", N),
        *(("geev", "x", eig, key, N) for key in ("a", "vr")),
        *(("gesvdp", "x", svd, key, N) for key in "uv"),
        ("gesvdj", None, tall, "u", M),
    ):
        storage = packed(device(it.randn(rows + 2, N)))
        below = host(storage[rows:])
        for matrix in (storage[:rows], storage):
            it(stem, letter, **given | {key: matrix})
            assert (host(storage[rows:]) == below).all()


@pytest.mark.parametrize("m, n", [(20, 30), (30, 20), (8, 8), (1, 5)])
def test_batched_singular_values_of_slices(it, m, n):
    wholes, s = it.randn(3, m, n), it.reals(3 * min(m, n))
    a, u, v = device(np.hstack(wholes)), it.zeros(m, 3 * m), it.zeros(n, 3 * n)
    it("gesvdj_batched", m=m, n=n, a=a, s=s, u=u, v=v, params=cusolver.GesvdjInfo(), batch_size=3)
    it.same(s, np.linalg.svd(wholes, compute_uv=False).ravel())
    left, right = host(u)[:, : min(m, n)], host(v)[:, : min(m, n)]
    it.same(left * host(s)[: min(m, n)] @ right.conj().T, wholes[0])


@pytest.mark.parametrize("offset", [1, 4, 8])
def test_a_workspace_may_start_anywhere(it, offset):
    whole, w, info = it.positive(), it.reals(N), it.zeros(1, dtype="i4")
    name = {"s": "ssyevd", "d": "dsyevd", "c": "cheevd", "z": "zheevd"}[it.letter]
    given = VECTOR, 0, N, device(whole), N + 1, w
    length = getattr(it.handle, f"{name}_buffer_size")(*given)
    getattr(it.handle, name)(*given, scratch(length * it.dtype.itemsize + offset)[offset:], info)
    it.same(w, np.linalg.eigvalsh(whole))


def test_some_singular_values(it):
    whole, s, u, v = (
        it.randn(20, 2) @ it.randn(2, 12),
        it.reals(2),
        it.zeros(20, 2),
        it.zeros(12, 2),
    )
    sizes = {"m": 20, "n": 12, "k": 2, "p": 4, "niters": 2, "jobu": ord("S"), "jobv": ord("S")}
    it("gesvdr", "x", **sizes, a=device(whole), srand=s, urand=u, vrand=v, params=cusolver.Params())
    it.same(host(u) * host(s) @ host(v).conj().T, whole, 10)


def test_batched_singular_values(it):
    wholes = [it.randn(M, N) for _ in range(3)]
    given = {"m": M, "lda": M, "ldu": M, "ldv": N, "batch_size": 3, "params": cusolver.GesvdjInfo()}
    given |= {"rank": N, "stride_a": M * N, "stride_s": N, "stride_u": M * N, "stride_v": N * N}
    for stem, columns in (("gesvdj_batched", M), ("gesvda_strided_batched", N)):
        s, u, v = it.reals(3 * N), it.zeros(3 * M * columns), it.zeros(3 * N * N)
        it(stem, a=stacked(wholes), s=s, u=u, v=v, **given)
        left, right = unstacked(u, M, columns)[..., :N], unstacked(v, N, N).conj()
        it.same(left * host(s).reshape(3, 1, N) @ right.transpose(0, 2, 1), wholes)


@pytest.mark.parametrize("stem, rows", [("gesv", N), ("gels", M)])
def test_iterative_refinement(it, stem, rows):
    whole, right = it.randn(rows, N) + 4 * np.eye(rows, N, dtype=it.dtype), it.randn(rows, 1)
    params, infos = cusolver.IRSParams(), cusolver.IRSInfos()
    precision = cusolver.PrecType[it.type.name]
    params.set_solver_main_precision(precision), params.set_solver_lowest_precision(precision)
    params.set_solver_precisions(precision, precision), params.set_max_iters(30)
    params.set_refinement_solver(cusolver.IRSRefinement.CLASSICAL), params.set_max_iters_inner(9)
    params.set_tol(0), params.set_tol_inner(
        1e-4
    ), params.disable_fallback(), params.enable_fallback()
    infos.request_residual()
    names = [name for name in dir(cusolver) if name[0] == it.letter and name[2:] == f"_{stem}"]
    for name in (*names, f"irs_x{stem}"):
        given = {"a": device(whole), "b": device(right), "x": it.zeros(N, 1), "m": rows, "nrhs": 1}
        it(name[1:], name[0], **given, ipiv=it.zeros(N, dtype="i4"), params=params, infos=infos)
        it.same(given["x"], np.linalg.lstsq(whole, right)[0])
    assert len(names) >= 4 and params.get_max_iters() == 30 and infos.get_residual_history()
    assert max(infos.get_niters(), infos.get_outer_niters()) <= infos.get_max_iters()


def test_arrays_and_workspaces_are_checked():
    it = Solver(cusolver, "s")
    a, s, info = device(it.randn(M, N)), it.reals(N), it.zeros(1, dtype="i4")
    given = {"jobu": ord("N"), "jobvt": ord("N"), "m": M, "n": N, "a": a, "s": s, "info": info}
    given |= {"u": None, "ldu": M, "vt": None, "ldvt": N, "rwork": None, "work": scratch(1 << 23)}
    it.call("sgesvd", given)
    for text, changed in (
        ("work has 4 bytes", {"work": scratch(4)}),
        ("s has 16 bytes", {"s": s[1:]}),
        ("not part of it", {"lda": M}),
        ("float64 elements", {"s": s.double()}),
    ):
        with pytest.raises(ValueError, match=text):
            it.call("sgesvd", given | changed)
    with pytest.raises(TypeError, match="^u "):
        it.call("sgesvd", given | {"jobu": ord("A")})


def test_settings():
    handle, stream = cusolver.Handle(), torch.cuda.Stream()
    handle.set_stream(stream), handle.set_math_mode(math := cusolver.MathMode.DEFAULT_MATH)
    handle.set_deterministic_mode(
        mode := cusolver.DeterministicMode.ALLOW_NON_DETERMINISTIC_RESULTS
    )
    handle.set_emulation_strategy(strategy := cusolver.EmulationStrategy.PERFORMANT)
    assert (int(handle.get_stream()), handle.get_math_mode()) == (stream.cuda_stream, math)
    assert (handle.get_deterministic_mode(), handle.get_emulation_strategy()) == (mode, strategy)
    cusolver.Params().set_adv_options(cusolver.Function.GETRF, cusolver.AlgMode.ALG_1)

"""cuFFT's plans against PyTorch's arithmetic on the host."""

import pytest

from cubind import cufft

from .support import busy, close, compile_ltoir, randn, require_gpu, scratch

torch = require_gpu("torch")
TYPES = {"R": torch.float32, "D": torch.float64, "C": torch.complex64, "Z": torch.complex128}


def problem(kind, dims, batch):
    """The input, a place for the output, and what should get there."""
    axes, is_back = tuple(range(1, len(dims) + 1)), kind.name[2] in "RD"
    x = randn(batch, *dims, dtype=TYPES[kind.name[2 if is_back else 0]])
    spectrum = (torch.fft.fftn if x.is_complex() else torch.fft.rfftn)(x.cpu(), dim=axes)
    given, wanted = (spectrum, x * x[0].numel()) if is_back else (x, spectrum)
    return given.contiguous().cuda(), torch.zeros_like(wanted.contiguous(), device="cuda"), wanted


def run(plan, kind, x, y):
    direction = [cufft.FORWARD] * (kind.name in ("C2C", "Z2Z"))
    getattr(plan, f"exec_{kind.name.lower()}")(x, y, *direction)


@pytest.mark.parametrize("kind", cufft.Type, ids=lambda each: each.name)
@pytest.mark.parametrize("dims", [(30,), (6, 9), (4, 5, 6)], ids=str)
def test_each_way_to_plan(kind, dims):
    rank, many = f"{len(dims)}d", (dims, None, 1, 0, None, 1, 0, kind, 3)
    plans = {getattr(cufft.Plan, f"from_{rank}")(*dims, kind): 1, cufft.Plan.from_many(*many): 3}
    assert getattr(cufft, f"estimate_{rank}")(*dims, kind) >= 0 <= cufft.estimate_many(*many)
    for name, given in ((rank, (*dims, kind)), ("many", many), ("many64", many)):
        assert getattr(cufft.Plan(), f"get_size_{name}")(*given) >= 0
        (plan := cufft.Plan()).set_auto_allocation(False)
        assert getattr(plan, f"make_{name}")(*given) == plan.get_size()
        plan.set_work_area(scratch(max(plan.get_size(), 1)))
        plans[plan] = 3 if given is many else 1
    for plan, batch in plans.items():
        x, y, wanted = problem(kind, dims, batch)
        with pytest.raises(ValueError, match="the output has .* bytes"):
            run(plan, kind, x, y.flatten()[1:])
        run(plan, kind, x, y)
        close(y, wanted, 2e-3)


def test_strides_and_in_place():
    x, y = randn(16, 3, dtype=torch.complex64), randn(3, 20, dtype=torch.complex64)[:, :16]
    plan = cufft.Plan.from_many([16], [16], 3, 1, [20], 1, 20, cufft.Type.C2C, 3)
    plan.exec_c2c(x.T, y, cufft.INVERSE)
    close(y, 16 * torch.fft.ifft(x.T.cpu()))
    with pytest.raises(ValueError, match="but is described by shape"):
        plan.exec_c2c(x.T.contiguous(), y, cufft.INVERSE)
    with pytest.raises(ValueError, match="not part of it"):
        plan.exec_c2c(x.T, randn(3, 32, dtype=torch.complex64)[:, :16], cufft.INVERSE)
    real = randn(3, 18)
    wanted = torch.fft.rfft(real[:, :16].cpu())
    cufft.Plan.from_1d(16, cufft.Type.R2C, 3).exec_r2c(real[:, :16], real.view(torch.complex64))
    close(real.view(torch.complex64), wanted)


@pytest.mark.parametrize("name, dtype", [("C_16F", torch.complex32), ("C_64F", torch.complex128)])
def test_plans_with_types(name, dtype):
    kind, plan, x = cufft.DataType[name], cufft.Plan(), randn(2, 64, dtype=torch.complex64)
    given = [64], None, 1, 0, kind, None, 1, 0, kind, 2, kind
    plan.set_property_int64(key := cufft.Property.PATIENT_JIT, 0)
    assert plan.get_property_int64(key) == 0 and cufft.Plan().xt_get_size_many(*given) >= (0,)
    plan.reset_property(key), plan.xt_make_plan_many(*given)
    plan.xt_exec(x.to(dtype), y := x.to(dtype), cufft.FORWARD)
    close(y.to(torch.complex64), torch.fft.fft(x.cpu()), 3e-2)
    with pytest.raises(ValueError, match="complex64 elements"):
        plan.xt_exec(x, y, cufft.FORWARD)


def test_streams_and_captures():
    plan, (x, y, wanted) = cufft.Plan.from_1d(64, kind := cufft.Type.C2C), problem(kind, (64,), 1)
    with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
        run(plan, kind, x, y)
    assert not y.any()
    captured.replay(), close(y, wanted)
    for is_named in (False, True):
        with busy(side := torch.cuda.Stream()):
            plan.set_stream(side if is_named else None)
            run(plan, kind, x.neg_(), y)
            close(y, wanted.neg_())


def test_a_callback():
    source = """__device__ float2 load(void *x, unsigned long long i, void *by, void *) {
        return {((float2 *)x)[i].x * *(float *)by, ((float2 *)x)[i].y * *(float *)by};
    }"""
    plan, by = cufft.Plan(), torch.full((1,), 3.0, device="cuda")
    plan.xt_set_jit_callback("load", compile_ltoir(source), cufft.XtCallbackType.LD_COMPLEX, [by])
    plan.make_1d(128, kind := cufft.Type.C2C, 4)
    x, y, wanted = problem(kind, (128,), 4)
    run(plan, kind, x, y)
    close(y, 3 * wanted)
    plan.xt_exec(torch.view_as_real(x), y.zero_(), cufft.FORWARD)  # its type is the callback's
    close(y, 3 * wanted)


@pytest.mark.parametrize("kind", cufft.Type, ids=lambda each: each.name)
@pytest.mark.parametrize("is_typed", [False, True])
def test_several_gpus(kind, is_typed):
    """Which are here the same one twice, each with half of the batch."""
    plan, (x, y, wanted) = cufft.Plan(), (each.cpu() for each in problem(kind, (64,), 4))
    plan.xt_set_gpus([0, 0])
    with pytest.raises(ValueError, match="for one GPU"):
        plan.make_1d(64, kind, 4)
    names = {"R": "R_32F", "C": "C_32F", "D": "R_64F", "Z": "C_64F"}
    first, second = (cufft.DataType[names[each]] for each in kind.name[::2])
    within = first if first.name[0] == "C" else second
    assert len(plan.xt_make_plan_many([64], None, 1, 0, first, None, 1, 0, second, 4, within)) == 2
    formats, copy = cufft.XtSubFormat, cufft.XtCopyType
    with plan.xt_malloc(formats.INPUT) as source, plan.xt_malloc(formats.OUTPUT) as target:
        plan.xt_memcpy(int(source), x.data_ptr(), copy.HOST_TO_DEVICE)
        direction = [cufft.INVERSE if kind.name[2] in "RD" else cufft.FORWARD]
        name = f"xt_exec_descriptor_{kind.name.lower()}" if is_typed else "xt_exec_descriptor"
        getattr(plan, name)(
            source, target, *direction * (kind.name in ("C2C", "Z2Z") or not is_typed)
        )
        plan.xt_memcpy(y.data_ptr(), int(target), copy.DEVICE_TO_HOST)
    close(y, wanted, 2e-3)


@pytest.mark.parametrize("kind", [cufft.Type.C2R, cufft.Type.Z2D], ids=lambda each: each.name)
def test_an_inverse_real_transform_keeps_its_input(kind):
    x, y, wanted = problem(kind, (64, 64), 1)
    before, plan = x.clone(), cufft.Plan.from_2d(64, 64, kind)
    execute = getattr(plan, f"exec_{kind.name.lower()}")
    with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
        execute(x, y)
    for action in (
        captured.replay,
        lambda: execute(x, y),
        lambda: execute(x.data_ptr(), y),
        lambda: plan.xt_exec(x, y, cufft.INVERSE),
        lambda: cufft.xt_exec(cufft.Plan.borrow(int(plan)), x, y, cufft.INVERSE),
    ):
        y.zero_(), action()
        close(y / 4096, wanted / 4096)
        assert torch.equal(x, before)
    execute(x, y.zero_(), overwrite_input=True)
    close(y / 4096, wanted / 4096)
    assert not torch.equal(x, before)
    with pytest.raises(TypeError, match="True or False"):
        execute(x, y, overwrite_input="no")


def test_an_inverse_real_transform_on_two_streams():
    plan, problems = cufft.Plan.from_1d(64, cufft.Type.C2R, 9), []
    for stream in (torch.cuda.Stream(), torch.cuda.Stream()):
        problems.append(given := problem(cufft.Type.C2R, (64,), 9))
        torch.cuda.synchronize(), plan.set_stream(stream)
        with torch.cuda.stream(stream):
            torch.cuda._sleep(100_000_000)
            cufft.exec_c2r(cufft.Plan.borrow(int(plan)) if problems[1:] else plan, *given[:2])
    torch.cuda.synchronize()
    for _, y, wanted in problems:
        close(y, wanted, 1e-3)
    with pytest.raises(TypeError, match="the transform is C2C, but the plan is from C_32F to R_"):
        plan.exec_c2c(given[0], given[0], cufft.FORWARD)


def test_a_borrowed_plan_has_a_stream_that_is_unknown():
    cupy, stream = require_gpu("cupy"), torch.cuda.Stream()
    theirs, (x, y, wanted) = cupy.cuda.cufft.Plan1d(64, 0x2C, 9), problem(cufft.Type.C2R, (64,), 9)
    cufft.raw.cufftSetStream(theirs.handle, stream.cuda_stream)
    with torch.cuda.stream(stream):
        torch.cuda._sleep(100_000_000)
    cufft.Plan.borrow(theirs.handle).exec_c2r(x, y)
    torch.cuda.synchronize()
    close(y, wanted, 1e-3)


def test_real_transforms_in_place():
    x = torch.ones(3, 66, device="cuda")
    cufft.Plan.from_1d(64, cufft.Type.R2C, 3).exec_r2c(x, x)
    assert x[2, :3].tolist() == [64, 0, 0]
    cufft.Plan.from_1d(64, cufft.Type.C2R, 3).exec_c2r(x, x)
    assert (x[:, :64] == 64).all()
    with pytest.raises(ValueError, match="complex64 is expected"):
        cufft.Plan.from_1d(64, cufft.Type.R2C, 3).exec_r2c(x[:, :64].contiguous(), x)


def test_pairs_of_float16_serve_as_complex32():
    half, plan, y = cufft.DataType.C_16F, cufft.Plan(), randn(128).half()
    plan.xt_make_plan_many([64], None, 1, 64, half, None, 1, 64, half, 1, half)
    plan.xt_exec(torch.ones_like(y), y, cufft.FORWARD)
    assert y[:4].tolist() == [64, 64, 0, 0]


@pytest.mark.parametrize("offset", [1, 8])
def test_a_work_area_may_start_anywhere(offset):
    (x, y, wanted), plan = problem(cufft.Type.Z2Z, (100_003,), 1), cufft.Plan()
    plan.set_auto_allocation(0)
    assert (size := cufft.make_plan_1d(plan, 100_003, cufft.Type.Z2Z))
    plan.set_work_area(scratch(size + offset)[offset:])
    plan.exec_z2z(x, y, cufft.FORWARD)
    close(y, wanted)

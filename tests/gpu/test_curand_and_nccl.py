"""cuRAND on the device, and NCCL with one rank."""

import os
import pickle

import numpy as np
import pytest

from cubind import curand, nccl

from .support import busy, close, randn, require_gpu

torch = require_gpu("torch")
os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
FLOAT, SUM = nccl.DataType.FLOAT32, nccl.RedOp.SUM


@pytest.mark.parametrize(
    "name, dtype, given",
    [
        ("generate", "uint32", ()),
        ("generate_long_long", "uint64", ()),
        ("generate_uniform", "float32", ()),
        ("generate_uniform_double", "float64", ()),
        ("generate_normal", "float32", (None, 1, 2)),
        ("generate_normal_double", "float64", ()),
        ("generate_log_normal", "float32", ()),
        ("generate_log_normal_double", "float64", ()),
        ("generate_poisson", "uint32", (None, 4)),
    ],
)
def test_the_device_agrees_with_the_host(name, dtype, given):
    kind = curand.RngType.QUASI_SOBOL64 if "long" in name else curand.RngType.PSEUDO_DEFAULT
    found, wanted = torch.from_numpy(np.zeros(1000, dtype)).cuda(), np.zeros(1000, dtype)
    for generator, array in (
        (curand.Generator(kind), found),
        (curand.Generator.on_host(kind), wanted),
    ):
        generator.set_offset(10), generator.generate_seeds()
        getattr(generator, name)(array, *given)
        with pytest.raises(TypeError, match="output must be"):
            getattr(generator, name)(wanted if array is found else found, *given)
    assert wanted.any() and np.allclose(found.cpu().numpy(), wanted, 1e-3, 1e-3)


def test_a_generator_is_ordered_with_its_arrays():
    generator, x = curand.Generator(), randn(100)
    generator.generate_uniform(x)
    for is_named in (False, True):
        with busy(side := torch.cuda.Stream()):
            generator.set_stream(side if is_named else None)
            generator.generate_uniform(x.zero_())
            assert x.min() > 0
    curand.DiscreteDistribution(3.0).close()


KINDS = [each for each in curand.RngType if each.name[0] in "PQ" and "DEFAULT" not in each.name]


@pytest.mark.parametrize("kind", KINDS, ids=lambda each: each.name)
def test_an_output_may_start_anywhere(kind):
    names = ["uniform_double", "normal_double", "log_normal_double"]
    for name in names + ["uniform", "normal", "log_normal"] * ("64" not in kind.name):
        dtype = torch.float64 if "double" in name else torch.float32
        whole, wanted = (torch.zeros(n, dtype=dtype, device="cuda") for n in (1004, 1000))
        for offset in range(1, 4):
            for output in (whole.zero_()[offset : offset + 1000], wanted):
                getattr(curand.Generator(kind), f"generate_{name}")(output)
            assert torch.equal(whole, torch.nn.functional.pad(wanted, (offset, 4 - offset)))


@pytest.mark.parametrize("count", [4096, 1002])
@pytest.mark.parametrize("name", ["PSEUDO_XORWOW", "PSEUDO_MRG32K3A"])
def test_each_replay_gives_new_numbers(name, count):
    generator, x = curand.Generator(curand.RngType[name]), randn(count, dtype=torch.float64)
    generator.generate_uniform_double(x), generator.set_pseudo_random_generator_seed(5)
    with (
        torch.cuda.graph(torch.cuda.CUDAGraph()),
        pytest.raises(ValueError, match="generate_seeds"),
    ):
        generator.generate_uniform_double(x.zero_())
    generator.generate_seeds()
    with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
        generator.generate_uniform_double(x)
    found = [captured.replay() or x.clone() for _ in range(3)]
    found.append(generator.generate_uniform_double(x) or x)
    assert len(torch.cat(found).unique()) > 4 * count - 3


@pytest.mark.parametrize(
    "name", ["PSEUDO_MTGP32", "PSEUDO_MT19937", "PSEUDO_PHILOX4_32_10", "QUASI_SOBOL32"]
)
def test_a_generator_that_would_repeat_is_not_captured(name):
    (generator := curand.Generator(curand.RngType[name])).generate_uniform(x := randn(4096))
    with torch.cuda.graph(torch.cuda.CUDAGraph()), pytest.raises(ValueError, match="same numbers"):
        generator.generate_uniform(x.zero_())


@pytest.fixture(scope="module")
def comm():
    torch.zeros(1, device="cuda")
    with nccl.Comm(1, pickle.loads(pickle.dumps(nccl.get_unique_id())), 0) as made:
        yield made


@pytest.mark.parametrize("name", ["FLOAT32", "FLOAT64", "FLOAT16", "BFLOAT16", "INT32", "INT8"])
def test_collectives(comm, name):
    x = torch.arange(1, 9, device="cuda").to(getattr(torch, name.lower()))
    for function, more in {
        **dict.fromkeys((nccl.all_reduce, nccl.reduce_scatter), [SUM]),
        **dict.fromkeys((nccl.broadcast, nccl.gather, nccl.scatter), [0]),
        **dict.fromkeys((nccl.all_gather, nccl.all_to_all), []),
        nccl.reduce: [SUM, 0],
    }.items():
        function(x, y := torch.zeros_like(x), 8, nccl.DataType[name], *more, comm)
        assert torch.equal(x, y)
        with pytest.raises(ValueError, match="recvbuff has"):
            function(x, y[1:], 8, nccl.DataType[name], *more, comm)
    with pytest.raises(ValueError, match="uint8 is expected"):
        nccl.bcast(x, 8, nccl.DataType.UINT8, 0, comm)
    nccl.bcast(x, 8, nccl.DataType[name], 0, comm)


def test_groups_and_scaled_sums(comm):
    x, y, stream = randn(8), randn(8), torch.cuda.current_stream()
    nccl.group_start()
    nccl.send(x, 8, FLOAT, 0, comm, stream), nccl.recv(y, 8, FLOAT, 0, comm, stream)
    nccl.group_end()
    assert torch.equal(x, y)
    where = nccl.ScalarResidence
    for factor, residence in ((3, where.HOST_IMMEDIATE), (x.new_full((1,), 3), where.DEVICE)):
        op = nccl.red_op_create_pre_mul_sum(factor, FLOAT, residence, comm)
        nccl.all_reduce(x, y.zero_(), 8, FLOAT, op, comm)
        close(y, 3 * x)
        nccl.red_op_destroy(op, comm)
    nccl.group_start()
    assert nccl.group_simulate_end().version == nccl.VERSION_CODE


def test_a_group_keeps_and_orders_its_arrays(comm):
    x, y = randn(8), randn(8)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        nccl.group_start()
        nccl.send(2 * x, 8, FLOAT, 0, comm), nccl.recv(y, 8, FLOAT, 0, comm)
        torch.zeros_like(x)  # which would take the place of what was sent
        with pytest.raises(ValueError, match="outside a group"):
            comm.split(0, 0)
        nccl.group_end()
        assert torch.equal(2 * x, y)


def test_a_group_is_ordered_with_the_stream_of_each_call(comm):
    x, y, side = randn(8), randn(8), torch.cuda.Stream()
    for cycles in (1, 200_000_000):  # the first round loads the kernels
        y.zero_(), torch.cuda.synchronize(), nccl.group_start()
        with torch.cuda.stream(side):
            nccl.send(x, 8, FLOAT, 0, comm), nccl.recv(y, 8, FLOAT, 0, comm)
        torch.cuda._sleep(cycles), nccl.group_end()
        with torch.cuda.stream(side):
            assert torch.equal(x, y)


def test_communicators(comm):
    assert (comm.count(), comm.user_rank(), comm.cu_device(), comm.get_async_error()) == (
        1,
        0,
        0,
        0,
    )
    assert comm.split(nccl.SPLIT_NOCOLOR, 0) is None and (part := comm.split(0, 0)).count() == 1
    with nccl.mem_alloc(1 << 20) as memory:
        part.deregister(part.register(memory))
    part.finalize(), part.close()
    other = nccl.Comm.from_config(1, nccl.get_unique_id(), 0, nccl.Config(commName="one"))
    other.abort()
    assert other.closed and nccl.Comm.from_ids(1, 0, [nccl.get_unique_id()]).count() == 1
    with pytest.raises(nccl.Error, match="INVALID_ARGUMENT"):
        nccl.Comm(1, nccl.get_unique_id(), 5)


def test_windows_and_revoking(comm):
    with comm.split(0, 0) as part, nccl.mem_alloc(1 << 21) as memory:
        window = part.window_register(memory, nccl.WIN_COLL_SYMMETRIC)
        assert isinstance(window, nccl.Window)
        part.window_deregister(window)
        assert window.closed and part.revoke() is nccl.Status.SUCCESS

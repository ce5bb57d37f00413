"""NCCL with two ranks. They share the GPU, and talk through sockets on loopback."""

import multiprocessing
import os
from contextlib import contextmanager, suppress

import torch

from cubind import nccl

from .harness import not_silent

FLOAT, SUM = nccl.DataType.FLOAT32, nccl.RedOp.SUM


def _rank(work, rank, pipe):
    os.environ.update(NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1", NCCL_RAS_ENABLE="0")
    os.environ["NCCL_HOSTID"] = f"rank{rank}"  # NCCL refuses two ranks of one host on one GPU
    torch.zeros(1, device="cuda")
    if rank:
        unique = pipe.recv()
    else:
        pipe.send(unique := nccl.get_unique_id())
    with suppress(KeyError), nccl.Comm(2, unique, rank) as comm:
        work(comm, rank, pipe)
    assert comm.closed


@contextmanager
def two_ranks(work):
    forks = multiprocessing.get_context("fork")
    ranks = [forks.Process(target=_rank, args=(work, *each)) for each in enumerate(forks.Pipe())]
    for each in ranks:
        each.start()
    try:
        yield ranks
    finally:
        for each in ranks:
            each.kill()


def case_every_collective():
    """Each takes arrays of just the sizes that it needs, and refuses one element fewer."""

    def work(comm, rank, pipe):
        one, two = (torch.arange(n, device="cuda") + 10.0 * rank for n in (2, 4))
        for function, given, more, results in (
            (nccl.all_reduce, one, [SUM], [[10, 12]] * 2),
            (nccl.reduce, one, [SUM, 1], [None, [10, 12]]),
            (nccl.broadcast, one if rank else None, [1], [[10, 11]] * 2),
            (nccl.all_gather, one, [], [[0, 1, 10, 11]] * 2),
            (nccl.reduce_scatter, two, [SUM], [[10, 12], [14, 16]]),
            (nccl.all_to_all, two, [], [[0, 1, 10, 11], [2, 3, 12, 13]]),
            (nccl.gather, one, [0], [[0, 1, 10, 11], None]),
            (nccl.scatter, None if rank else two, [0], [[0, 1], [2, 3]]),
        ):
            out = results[rank] and torch.zeros(len(results[rank]), device="cuda")
            for short in (0, 1):
                if (arrays := [given, out])[short] is not None:
                    arrays[short] = arrays[short][1:]
                    with not_silent():
                        function(*arrays, 2, FLOAT, *more, comm)
            function(given, out, 2, FLOAT, *more, comm)
            assert (out if out is None else out.tolist()) == results[rank], function
        nccl.group_start()
        nccl.send(one, 2, FLOAT, 1 - rank, comm), nccl.recv(two[:2], 2, FLOAT, 1 - rank, comm)
        nccl.group_end()
        nccl.bcast(one, 2, FLOAT, 1, comm)
        assert [two[0].item(), one.tolist()] == [10 - 10 * rank, [10, 11]]

    with two_ranks(work) as ranks:
        assert [each.join(90) or each.exitcode for each in ranks] == [0, 0]


def _abandoned(is_in_group):
    def work(comm, rank, pipe):
        nccl.all_reduce(x := torch.ones(1000, device="cuda"), x, 1000, FLOAT, SUM, comm)
        assert x[0].item() == 2
        if rank:
            pipe.recv()  # for ever
        nccl.all_reduce(x, x, 1000, FLOAT, SUM, comm)
        if is_in_group:
            nccl.group_start()
            nccl.send(x, 1000, FLOAT, 1, comm)
        raise KeyError

    with two_ranks(work) as (first, _):
        first.join(40)
        assert first.exitcode == 0


def case_exception_while_a_collective_waits():
    _abandoned(is_in_group=False)


def case_exception_in_a_group():
    _abandoned(is_in_group=True)

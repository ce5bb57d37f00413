"""Launches, and the limits that their errors name. Run by `test_fake_driver.py`, on the fakes.

Each call is made twice, since the C module takes over from the second.
"""

import ctypes

import pytest

from cubind import driver

from .cases import FAKE, context  # noqa: F401

SHAPE, WAYS = (ctypes.c_size_t * 11).in_dll(FAKE, "fakeShape"), (ctypes.c_int * 2).in_dll(
    FAKE, "fakeWays"
)


@pytest.fixture
def kernel():
    return driver.Kernel.from_source("__global__ void k() {}", "k")


def fails(message, function, *arguments, **named):
    for _ in range(2):
        with pytest.raises(driver.Error, match=message):
            function(*arguments, **named)


@pytest.mark.parametrize(
    "grid, block, message",
    [
        ((1, 1, 1), (2048, 1, 1), "threads in a block is 2,048, but the limit is 1,024"),
        ((1, 1, 1), (64, 32, 1), "threads in a block is 2,048, but the limit is 1,024"),
        ((1, 70_000, 1), (1, 1, 1), "the grid's y is 70,000, but the limit is 65,535"),
        ((1, 1, 1), (1, 0, 1), "the block's y is 0, but must be at least 1"),
    ],
)
def test_every_way_to_launch_names_the_limit(kernel, grid, block, message):
    for each in (kernel, kernel.get_function()):
        fails(message, each, grid=grid, block=block)
        fails(message, each, grid=grid, block=block, programmatic=True)
        fails(message, driver.launch_kernel, each, *grid, *block)
        fails(message, driver.launch_kernel_ex, driver.LaunchConfig(*grid, *block), each)


def test_shared_memory(kernel):
    fails("is 307,200, but the limit is 232,448$", kernel, grid=1, block=1, shared_memory=300 << 10)
    remedy = "limit is 49,152; raise the kernel's MAX_DYNAMIC"
    fails(remedy, driver.launch_kernel, kernel, 1, 1, 1, 1, 1, 1, 64 << 10)


def test_others():
    fails(
        r"box_dim\[0\] is 512, but the limit is 256",
        driver.tensor_map_encode_tiled,
        0,
        256,
        [9],
        [],
        [512],
        [1],
    )
    fails("size is 100, but must be a multiple of 65,536", driver.mem_create, 100, ())


@pytest.mark.parametrize("cooperative, programmatic", [(True, False), (False, True), (True, True)])
def test_the_ways_of_a_launch(kernel, cooperative, programmatic):
    for cluster in (None, 2, None):
        ways = {"cooperative": cooperative, "programmatic": programmatic, "cluster": cluster}
        kernel(grid=4, block=(2, 3), shared_memory=8, stream=64, **ways)
        assert (WAYS[:], SHAPE[:9]) == (
            [cooperative, programmatic],
            [4, 1, 1, 2, 3, 1, 8, 64, cluster or 0],
        )


def test_a_cooperative_grid_must_fit(kernel):
    message = "blocks is 1,001, but the limit is 1,000; a cooperative launch must fit"
    fails(message, kernel, grid=1001, block=256, cooperative=True)
    with pytest.raises(TypeError, match="cooperative must be True or False"):
        kernel(grid=1, block=1, cooperative="no")


def test_occupancy(kernel):
    assert (kernel.occupancy(256), kernel.get_function().occupancy((16, 8))) == (8, 16)
    assert kernel.occupancy(32, shared_memory=100 << 10) == 2
    for wrong, error in ((0, ValueError), (-1, OverflowError), ("1", TypeError)):
        with pytest.raises(error, match="block"):
            kernel.occupancy(wrong)

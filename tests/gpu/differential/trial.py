"""One problem's random choices and its arrays, each of which lies amid memory that must stay."""

import random
from math import prod

import torch

from cubind import cudnn

FLOATS = torch.float16, torch.bfloat16, torch.float32
# Of the largest expected value. That for float32 is far below TF32's error.
TOLERANCES = {torch.float16: 3e-3, torch.bfloat16: 2e-2, torch.float32: 2e-5}
TOLERANCES |= {torch.float64: 1e-11, torch.complex64: 2e-5, torch.float8_e4m3fn: 7e-2}


class Trial(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.numbers, self.facts = torch.Generator().manual_seed(seed), []
        self._stores = []

    def chance(self, probability):
        return self.random() < probability

    def note(self, *facts):
        self.facts += facts

    def array(self, shape, dtype, order=None, gap=0, offset=None, scale=1):
        """`order` has its axes from the outermost in, and `gap` elements follow each run."""
        order = [*(range(len(shape)) if order is None else order)]
        if offset is None:
            offset = self.choice([1, 2, 3, 4]) if self.chance(0.15) else 0
        stored = [shape[axis] + gap * (axis == order[-1]) for axis in order]
        strides = [prod(stored[order.index(axis) + 1 :]) for axis in range(len(shape))]
        count, wide = prod(stored) + 128 + offset, torch.complex128 if dtype.is_complex else None
        values = scale * torch.randn(count, generator=self.numbers, dtype=wide or torch.float64)
        if dtype == torch.bool:
            values = values > 0
        elif not (dtype.is_floating_point or dtype.is_complex):
            values = values.long()
        store = values.to(dtype).cuda()
        array = store.as_strided(shape, strides, 64 + offset)
        self._stores.append((store, array))
        self.note(f"{str(dtype)[6:]}{list(shape)}/{strides}+{offset}")
        return array

    def matrix(self, shape, dtype, by_rows=None, gaps=(0, 0, 1, 3, 8), **more):
        by_rows = self.chance(0.5) if by_rows is None else by_rows
        order = [*range(len(shape) - 2), *range(len(shape))[-2:][:: 1 if by_rows else -1]]
        return self.array(shape, dtype, order, self.choice(gaps), **more)

    def spoil(self, array):
        """Puts a NaN in it."""
        if array.numel():
            array[tuple(self.randrange(n) for n in array.shape)] = torch.nan

    def run(self, action, outputs):
        """The outputs are filled beforehand, and nothing else may change."""
        for each in outputs:
            each.copy_(torch.full(each.shape, 77, device="cuda"))
        before = [store.clone() for store, _ in self._stores]
        try:
            action()
        except Exception as error:
            error.args = (f"{self.facts} {error}",)
            raise
        for (store, array), kept in zip(self._stores, before, strict=True):
            if any(array is each for each in outputs):
                kept.as_strided(array.shape, array.stride(), array.storage_offset()).copy_(array)
            same = torch.equal(store.view(torch.uint8), kept.view(torch.uint8))
            assert same, f"memory in or around {array.shape} has changed: {self.facts}"

    def graph(self, formula, inputs, outputs, **options):
        """Now and then the plan is tuned first, or is given a workspace at an odd address."""

        def action():
            graph = cudnn.GraphBuilder()
            results = formula(graph, *graph.inputs(*inputs))
            for tensor, array in zip(results, outputs, strict=False):
                graph.output(tensor, array)
            plan = graph.build(**options)
            if self.chance(0.1):
                self.note("tuned")
                plan.tune(*inputs, *outputs, count=3)
                for each in outputs:
                    each.copy_(torch.full(each.shape, 77, device="cuda"))
            plan.execute(*inputs, *outputs, workspace=self.workspace(plan))

        self.run(action, outputs)

    def workspace(self, plan):
        if self.chance(0.5):
            return None
        offset = self.choice([0, 1, 16])
        room = torch.full((plan.workspace_size + offset,), 255, dtype=torch.uint8, device="cuda")
        return room[offset:]

    def same(self, found, wanted, tolerance=None, name="", least=1.0):
        tolerance = TOLERANCES.get(found.dtype, 0) if tolerance is None else tolerance
        wanted = wanted.detach().reshape(found.shape)
        found = found.to(wanted.dtype)
        if not found.numel():
            return
        largest = max(wanted.abs().nan_to_num(0, 0, 0).max().item(), least)
        wrong = ~torch.isclose(found, wanted, 0, tolerance * largest, equal_nan=True)
        if wrong.any():
            shown = f"{found[wrong][0].item():.7g} for {wanted[wrong][0].item():.7g}"
            where = wrong.nonzero()[0].tolist()
            raise AssertionError(
                f"{name} {int(wrong.sum())} differ, {shown} at {where}: {self.facts}"
            )


def wide(array):
    return array.to(torch.complex128 if array.dtype.is_complex else torch.float64)

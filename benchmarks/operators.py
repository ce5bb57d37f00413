"""`cubind.ops` beside cudnn-frontend and PyTorch, in the GPU's time and in the host's."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import cudnn as frontend
import torch
from torch.nn import functional

from cubind import driver, ops

from . import measure
from .plans import on_gpu

_FP8, _TYPES = torch.float8_e4m3fn, frontend.data_type
_HEADS, _WIDTH = (16, 4, 4), 128
_TARGET = "1.03x"


def _randn(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def _integers(values: Any) -> torch.Tensor:
    return torch.as_tensor(values, dtype=torch.int32, device="cuda")


def _operands(batch: int, rows: int, keys: int) -> list[torch.Tensor]:
    return [_randn(batch, h, n, _WIDTH) for h, n in zip(_HEADS, (rows, keys, keys), strict=True)]


class _Frontend:
    """A graph of cudnn-frontend's, with its arrays."""

    def __init__(self, element: Any = _TYPES.BFLOAT16) -> None:
        wide = {"intermediate_data_type": _TYPES.FLOAT, "compute_data_type": _TYPES.FLOAT}
        self.graph, self._arrays = frontend.pygraph(io_data_type=element, **wide), dict[Any, Any]()

    def input(self, array: torch.Tensor) -> Any:
        self._arrays[tensor := self.graph.tensor_like(array)] = array
        return tensor

    def each(self, values: torch.Tensor) -> Any:
        return self.input(values.view(-1, 1, 1, 1))

    def output(self, tensor: Any, array: torch.Tensor) -> None:
        self._arrays[tensor.set_output(True).set_dim(array.shape).set_stride(array.stride())] = (
            array
        )

    def attention(self, *operands: torch.Tensor, **options: Any) -> Callable[[], None]:
        tensors = [*map(self.input, operands)]
        o, _ = self.graph.sdpa(*tensors, generate_stats=False, attn_scale=_WIDTH**-0.5, **options)
        self.output(o, torch.empty_like(operands[0]))
        return self.built()

    def built(self) -> Callable[[], None]:
        self.graph.build([frontend.heur_mode.A])
        room = torch.empty(self.graph.get_workspace_size() + 1, device="cuda", dtype=torch.uint8)
        return partial(self.graph.execute, self._arrays, room)


def _compare(title: str, ours: Callable[[], object], **peers: Callable[[], object]) -> None:
    on_gpu(title, {"cubind": ours, **peers}, _TARGET)


def _window() -> None:
    operands = _operands(8, 512, 8192)
    ours = partial(ops.attention, *operands, causal="bottom_right", window=1024)
    band = {"use_causal_mask_bottom_right": True, "sliding_window_length": 1024}
    _compare("a window over a cache", ours, frontend=_Frontend().attention(*operands, **band))


def _lengths(peer: _Frontend, rows: int, keys: torch.Tensor) -> dict[str, Any]:
    lengths = {"seq_len_q": peer.each(torch.full_like(keys, rows)), "seq_len_kv": peer.each(keys)}
    return lengths | {"use_padding_mask": True}


def _decoding() -> None:
    operands, n, peer = _operands(32, 1, 4096), _integers([3500] * 32), _Frontend()
    theirs = peer.attention(*operands, **_lengths(peer, 1, n))
    _compare(
        "one row with kv_lengths", partial(ops.attention, *operands, kv_lengths=n), frontend=theirs
    )


def _paged(batch: int, rows: int) -> None:
    q, (k, v) = _randn(batch, 16, rows, _WIDTH), _randn(2, batch * 64, 4, 64, _WIDTH)
    table, n = _integers(torch.randperm(batch * 64)).view(batch, 64), _integers([3500] * batch)
    peer, ours = _Frontend(), partial(ops.attention, q, k, v, page_table=table, kv_lengths=n)
    pages = {f"paged_attention_{e}_table": peer.input(table.view(batch, 1, 64, 1)) for e in "kv"}
    theirs = peer.attention(q, k, v, **pages, **_lengths(peer, rows, n))
    _compare(f"paged, {rows} rows", ours, frontend=theirs)


def _packed() -> None:
    counts, peer = _integers([4096, 1000, 3000, 2500, 300, 4000]), _Frontend()
    ends = functional.pad(counts.cumsum(0), (1, 0)).int()
    q, k, v = (_randn(6 * 4096, heads, _WIDTH) for heads in _HEADS)
    tensors = []
    for each in (q, k, v):
        tensors.append(peer.input(each.view(6, 4096, -1, _WIDTH).transpose(1, 2)))
        tensors[-1].set_ragged_offset(offsets := peer.each(ends.long() * each.stride(0)))
    lengths = {"seq_len_q": peer.each(counts), "seq_len_kv": peer.each(counts)}
    masks = {"use_padding_mask": True, "use_causal_mask": True}
    o, _ = peer.graph.sdpa(*tensors, generate_stats=False, attn_scale=0.1, **masks, **lengths)
    peer.output(o, torch.empty_like(q).view(6, 4096, -1, _WIDTH).transpose(1, 2))
    offsets = peer.each(ends.long() * q.stride(0))
    o.set_ragged_offset(offsets)
    packed = {"q_offsets": ends, "kv_offsets": ends, "max_length": 4096}
    ours = partial(ops.attention, *(e[: ends[-1]] for e in (q, k, v)), causal=True, **packed)
    _compare("packed", ours, frontend=peer.built())


def _softcap() -> None:
    operands, peer = _operands(4, 2048, 2048), _Frontend()
    cap = peer.graph.tensor([1] * 4, [1] * 4, _TYPES.FLOAT, is_pass_by_value=True)
    peer._arrays[cap] = torch.full((1, 1, 1, 1), 30.0)

    def capped(graph: Any, scores: Any) -> Any:
        return graph.mul(graph.tanh(graph.div(scores, cap)), cap)

    theirs = peer.attention(*operands, score_mod=capped)
    _compare("softcap", partial(ops.attention, *operands, softcap=30.0), frontend=theirs)


def _fp8() -> None:
    operands, peer = [e.to(_FP8) for e in _operands(4, 4096, 4096)], _Frontend(_TYPES.FP8_E4M3)
    one = torch.ones(1, 1, 1, 1, device="cuda")
    tensors = [*map(peer.input, operands + [one] * 6)]
    o, _, *largest = peer.graph.sdpa_fp8(*tensors, generate_stats=False, attn_scale=0.1)
    peer.output(o, torch.empty_like(operands[0]))
    for each in largest:
        peer.output(each.set_data_type(_TYPES.FLOAT), one.clone())
    ours = partial(ops.attention, *operands, q_scale=one, k_scale=one, v_scale=one)
    _compare("FP8", ours, frontend=peer.built())


def _changing() -> None:
    for length in (100, 200):
        ops.attention(*_operands(4, length, length), causal=True)
    operands = _operands(4, 3000, 3000)
    theirs = partial(
        functional.scaled_dot_product_attention, *operands, is_causal=True, enable_gqa=True
    )
    on_gpu(
        "a length that shares a plan",
        {"cubind": partial(ops.attention, *operands, causal=True), "PyTorch": theirs},
    )


def _products() -> None:
    x, w, bias = _randn(4096, 4096), _randn(4096, 4096), _randn(4096)
    theirs = partial(torch.addmm, bias, x, w.T)
    _compare("a product with a bias", partial(ops.matmul, x, w.T, bias=bias), PyTorch=theirs)
    _compare(
        "a matrix times a vector", partial(ops.matmul, w, bias), PyTorch=partial(torch.mv, w, bias)
    )
    a, b = x.to(_FP8), w.to(_FP8).T
    first, second = torch.rand(32, 4096, device="cuda").T, torch.rand(32, 32, device="cuda").T
    theirs = partial(torch._scaled_mm, a, b, first, second, out_dtype=torch.bfloat16)
    _compare(
        "block scales", partial(ops.matmul, a, b, a_scale=first, b_scale=second), PyTorch=theirs
    )


def _groups(tokens: int, groups: int, k: int, n: int) -> list[torch.Tensor]:
    chosen = torch.randint(groups, (tokens,), generator=torch.Generator().manual_seed(0))
    ends = itertools.accumulate(chosen.bincount(minlength=groups).tolist(), initial=0)
    return [_randn(tokens, k), _randn(groups, n, k).mT, _integers([*ends])]


def _grouped(*sizes: int, by_rows: bool = False) -> None:
    x, w, offsets = _groups(*sizes)
    w = w.contiguous() if by_rows else w
    title = "{} tokens in {} groups, {} by {}".format(*sizes) + ", row-major" * by_rows
    theirs = partial(torch._grouped_mm, x, w, offsets[1:])
    _compare(title, partial(ops.grouped_matmul, x, w, offsets), PyTorch=theirs)


def _host() -> None:
    q, k, v = (_randn(1, 8, 128, 64) for _ in range(3))
    x, w, offsets = _groups(256, 8, 64, 64)
    names = {"ops": ops, "torch": torch, "sdpa": functional.scaled_dot_product_attention}
    names |= {"q": q, "k": k, "v": v, "x": x, "w": w, "b": w[0], "bias": x[0]}
    names |= {"offsets": offsets, "ends": offsets[1:]}
    for ours, theirs in {
        "ops.attention(q, k, v, causal=True)": "sdpa(q, k, v, is_causal=True)",
        "ops.matmul(x, b, bias=bias)": "torch.addmm(bias, x, b)",
        "ops.grouped_matmul(x, w, offsets)": "torch._grouped_mm(x, w, ends)",
    }.items():
        contenders = {ours: ours, theirs: theirs}
        measure.statements("on the host", "1x", contenders, names, 50, driver.ctx_synchronize)


ROWS = (
    *(_host, _window, _decoding, partial(_paged, 32, 1), partial(_paged, 4, 1024), _packed),
    *(_softcap, _fp8, _changing, _products),
    *(partial(_grouped, 16384, 64, 2048, 1536), partial(_grouped, 256, 64, 2048, 1536)),
    partial(_grouped, 16384, 64, 2048, 1536, by_rows=True),
)


def run() -> None:
    driver.init()
    for row in ROWS:
        row()

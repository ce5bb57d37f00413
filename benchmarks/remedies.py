"""What it costs on the GPU to be right where a library alone is not."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cudnn as frontend
import torch

from cubind import cudnn, cufft, driver

from .plans import on_gpu


def _randn(*shape: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=dtype)


def _planned(formula: Any, inputs: list[Any], *outputs: Any, **options: Any) -> Callable[[], None]:
    graph = cudnn.GraphBuilder()
    results = formula(graph, *graph.inputs(*inputs))
    for tensor, array in zip(
        results if type(results) is tuple else [results], outputs, strict=False
    ):
        graph.output(tensor, array)
    return partial(graph.build(**options).execute, *inputs, *outputs)


def _frontend(inputs: list[Any], lengths: list[Any], outputs: list[Any]) -> Callable[[], None]:
    """The forward pass for q, k and v, and the backward pass if o, do and stats follow them."""
    types = frontend.data_type
    graph = frontend.pygraph(
        io_data_type=types.BFLOAT16,
        intermediate_data_type=types.FLOAT,
        compute_data_type=types.FLOAT,
    )
    tensors = [graph.tensor_like(each) for each in inputs + lengths]
    options = dict(zip(("seq_len_q", "seq_len_kv"), tensors[len(inputs) :], strict=False))
    options |= {"attn_scale": 128**-0.5, "use_padding_mask": bool(lengths)}
    if len(inputs) == 3:
        results = graph.sdpa(*tensors[:3], generate_stats=False, **options)[:1]
    else:
        results = graph.sdpa_backward(*tensors[:6], **options)
    for tensor, array in zip(results, outputs, strict=True):
        tensor.set_output(True).set_dim(array.shape).set_stride(array.stride())
    graph.build([frontend.heur_mode.A])
    given = dict(zip([*tensors, *results], inputs + lengths + outputs, strict=True))
    room = torch.empty(graph.get_workspace_size() + 1, device="cuda", dtype=torch.uint8)
    return partial(graph.execute, given, room)


def _attention(
    title: str, batch: int, rows: int, keys: int, has_lengths: bool, passes: str
) -> None:
    q, k, v, o, do = (
        _randn(batch, *each, 128) for each in ((16, rows), *[(4, keys)] * 2, *[(16, rows)] * 2)
    )
    stats = _randn(batch, 16, rows, 1, dtype=torch.float32)
    lengths = [
        torch.full((batch, 1, 1, 1), n - n // 8, device="cuda", dtype=torch.int32)
        for n in (rows, keys)
        if has_lengths
    ]

    def named(tensors: tuple[Any, ...]) -> dict[str, Any]:
        return dict(zip(("q_lengths", "kv_lengths"), tensors, strict=False))

    def forward(graph: Any, *tensors: Any) -> Any:
        return graph.attention(*tensors[:3], **named(tensors[3:]))

    def backward(graph: Any, *tensors: Any) -> Any:
        return graph.attention_backward(*tensors[:6], **named(tensors[6:]))

    _planned(forward, [q, k, v, *lengths], o, stats)()
    if "forward" in passes:
        ours = _planned(forward, [q, k, v, *lengths], o)
        on_gpu(title, {"cubind": ours, "cudnn-frontend": _frontend([q, k, v], lengths, [o])})
    if "backward" in passes:
        found = [*map(torch.empty_like, (q, k, v))]
        ours = _planned(backward, [do, q, k, v, o, stats, *lengths], *found)
        theirs = _frontend([q, k, v, o, do, stats], lengths, found)
        on_gpu(f"{title}: gradients", {"cubind": ours, "cudnn-frontend": theirs})


def _float32() -> None:
    a, b, out = _randn(3, 4096, 4096, dtype=torch.float32)
    exact, rounded = (_planned(lambda g, a, b: a @ b, [a, b], out, tf32=e) for e in (False, True))
    theirs = partial(torch.mm, a, b, out=out)
    on_gpu("a float32 product", {"cubind": exact, "tf32=True": rounded, "torch.mm": theirs})
    x, y = (_randn(32, 56, 56, 64, dtype=torch.float32).permute(0, 3, 1, 2) for _ in "xy")
    w = _randn(64, 3, 3, 64, dtype=torch.float32).permute(0, 3, 1, 2)
    exact, rounded = (
        _planned(lambda g, x, w: g.convolution(x, w, padding=1), [x, w], y, tf32=each)
        for each in (False, True)
    )
    on_gpu("a float32 convolution", {"cubind": exact, "tf32=True": rounded})


def _kernels() -> None:
    x, y, w = _randn(8192, 4096), _randn(8192, 4096), _randn(4096)
    top = _randn(8192, 1, dtype=torch.float32)
    odd = _randn(4096 * 4096 + 1)[1:].view(4096, 4096)
    norm = partial(torch.nn.functional.rms_norm, x, (4096,), w)
    for title, ours, theirs in (
        ("sin", _planned(lambda g, x: x.sin(), [x], y), partial(torch.sin, x, out=y)),
        ("the largest of each row", _planned(lambda g, x: x.max(1), [x], top), partial(x.amax, 1)),
        (
            "a norm plus a row",
            _planned(lambda g, x, w: g.rms_norm(x, w)[0] + w, [x, w], y),
            lambda: norm().add_(w),
        ),
    ):
        on_gpu(title, {"cubind": ours, "PyTorch": theirs})
    copied, direct = (_planned(lambda g, a, b: a @ b, [x, e], y) for e in (odd, odd.clone()))
    on_gpu("a product with a misaligned operand", {"cubind": copied, "aligned": direct})


def _inverse_transform() -> None:
    y = _randn(4096, 4096, dtype=torch.float32)
    execute = partial(
        cufft.Plan.from_2d(4096, 4096, cufft.Type.C2R).exec_c2r, torch.fft.rfft2(y).contiguous(), y
    )
    contenders = {"cubind": execute, "overwrite_input=True": partial(execute, overwrite_input=True)}
    on_gpu("an inverse real FFT", contenders)


def run() -> None:
    driver.init()
    _attention("attention with lengths", 4, 4096, 4096, True, "forward backward")
    _attention("one row with lengths", 16, 1, 4096, True, "forward")
    _attention("attention over 4,160 keys", 4, 4160, 4160, False, "backward")
    _attention("one row", 16, 1, 4096, False, "backward")
    _float32()
    _kernels()
    _inverse_transform()

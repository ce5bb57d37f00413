"""Plans beside NVIDIA's and PyTorch's own, in the host's time and in the GPU's."""

from collections.abc import Callable, Mapping
from typing import Any

import cudnn as frontend
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from cubind import cublaslt, cudnn, driver

from . import measure


def _arrays(batch: int, length: int) -> list[torch.Tensor]:
    """q, k, v and o, where four heads of queries share one of keys and values."""
    shapes = ((batch, heads, length, 128) for heads in (16, 4, 4, 16))
    return [torch.randn(each, device="cuda", dtype=torch.bfloat16) for each in shapes]


def _plan(operation: Any, inputs: list[Any], outputs: list[Any]) -> cudnn.GraphPlan:
    graph = cudnn.GraphBuilder()
    results = operation(graph, *graph.inputs(*inputs), causal=True)
    for tensor, array in zip(results, outputs, strict=False):
        graph.output(tensor, array)
    return graph.build()


def _host() -> None:
    arrays, types = _arrays(1, 128), frontend.data_type
    graph = frontend.pygraph(
        io_data_type=types.BFLOAT16,
        intermediate_data_type=types.FLOAT,
        compute_data_type=types.FLOAT,
    )
    inputs = [graph.tensor_like(each) for each in arrays[:3]]
    o, _ = graph.sdpa(*inputs, generate_stats=False, attn_scale=128**-0.5, use_causal_mask=True)
    o.set_output(True).set_dim(arrays[3].shape).set_stride(arrays[3].stride())
    graph.build([frontend.heur_mode.A])
    a, b, c = torch.zeros(3, 32, 32, device="cuda", dtype=torch.bfloat16)
    names = {
        **{"arrays": arrays, "plan": _plan(cudnn.GraphBuilder.attention, arrays[:3], arrays[3:])},
        **{"graph": graph, "given": dict(zip([*inputs, o], arrays, strict=True))},
        "room": torch.empty(max(1, graph.get_workspace_size()), device="cuda", dtype=torch.uint8),
        **{"torch": torch, "a": a, "b": b, "c": c, "bias": a[0]},
        "product": cublaslt.MatmulPlan(a, b, c, bias=a[0]),
    }
    contenders = {"cubind": "plan.execute(*arrays)", "cudnn-frontend": "graph.execute(given, room)"}
    measure.statements("attention, on the host", "0.8x", contenders, names, 100, _wait)
    contenders = {"cubind": "product.execute(a, b, c, bias=bias)"}
    contenders["torch.addmm"] = "torch.addmm(bias, a, b, out=c)"
    measure.statements("MatmulPlan.execute, on the host", "", contenders, names, 100, _wait)


def _wait() -> None:
    driver.ctx_synchronize()


def on_gpu(title: str, contenders: Mapping[str, Callable[[], object]], target: str = "") -> None:
    def sampler(action: Callable[[], object]) -> Callable[[], float]:
        def sample() -> float:
            start, end = driver.Event(), driver.Event()
            torch.cuda._sleep(2_000_000)  # so that the GPU is busy while the host queues the rest
            action()
            start.record()
            for _ in range(5):
                action()
            end.record()
            end.synchronize()
            return start.elapsed_time(end) / 5

        return sample

    samplers = {name: sampler(each) for name, each in contenders.items()}
    measure.show(f"{title}, on the GPU", measure.medians(samplers, 51), "ms", target)


def _on_gpu(title: str, ours: Callable[[], object], theirs: Callable[[], object]) -> None:
    on_gpu(title, {"cubind": ours, "PyTorch's cuDNN attention": theirs}, "1.03x")


def _device() -> None:
    *inputs, o = _arrays(4, 4096)
    stats, do = o.new_empty(o.shape[:3], dtype=torch.float32), torch.randn_like(o)
    saved, gradients = [do, *inputs, o, stats], [*map(torch.empty_like, inputs)]
    forward = _plan(cudnn.GraphBuilder.attention, inputs, [o, stats])
    backward = _plan(cudnn.GraphBuilder.attention_backward, saved, gradients)
    leaves = [each.detach().requires_grad_() for each in inputs]

    def attend() -> torch.Tensor:
        function = torch.nn.functional.scaled_dot_product_attention
        return function(*leaves, is_causal=True, enable_gqa=True)

    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        _on_gpu("attention", lambda: forward.execute(*inputs, o, stats), attend)
        result = attend()
        _on_gpu(
            "attention's gradients",
            lambda: backward.execute(*saved, *gradients),
            lambda: torch.autograd.grad(result, leaves, do, retain_graph=True),
        )


def run() -> None:
    driver.init()
    _host()
    _device()

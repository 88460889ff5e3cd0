"""A second set of workloads, to check that speed carries over to graphs of other kinds.

The formulas have awkward sizes and layouts, and the models come from other families. The set says
something only while the compiler has not been tuned to it, so replace its rows after that.
"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn, rand, randint, randn
from workloads import Call, Suite, Workload, as_if_trained, formula, text, transformer, vision


def layer(module: nn.Module, *shape: int) -> Workload:
    return Workload(Call(as_if_trained(module), lambda m, x: m(x)), {"x": randn(*shape)})


def focal_loss(logits: Tensor, labels: Tensor) -> Tensor:
    log_p = logits.log_softmax(-1).gather(1, labels)
    return ((log_p.exp() - 1).pow(2) * -log_p).mean()


def rotate_points(points: Tensor, turn: Tensor) -> Tensor:
    moved = points @ turn + 4
    return moved[:, :2] / moved[:, 2:].abs().clamp(min=0.1)


def response_norm(x: Tensor, gain: Tensor) -> Tensor:
    energy = x.pow(2).sum((1, 2), keepdim=True).sqrt()
    return gain * x * energy / (energy.mean(-1, keepdim=True) + 1e-6) + x


def correlation(a: Tensor, b: Tensor) -> Tensor:
    a, b = a - a.mean(0), b - b.mean(0)
    return (a * b).sum(0) * torch.rsqrt(a.pow(2).sum(0) * b.pow(2).sum(0))


def edges(x: Tensor) -> Tensor:
    across, down = x[..., 1:, 1:] - x[..., 1:, :-1], x[..., 1:, 1:] - x[..., :-1, 1:]
    return (across * across + down * down).sqrt().mean((1, 2))


def capped_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return torch.softmax((q @ k.transpose(-1, -2) / 50).tanh() * 7, -1) @ v


def half_layer_norm(x: Tensor, skip: Tensor, gain: Tensor) -> Tensor:
    return F.layer_norm(x.to(gain.dtype) + skip.to(gain.dtype), gain.shape, gain)


FUSION: Suite = {
    "focal_loss_13": lambda: formula(
        focal_loss, logits=randn(150001, 13), labels=randint(13, (150001, 1))
    ),
    "rotate_points_3": lambda: formula(rotate_points, randn(3, 3), points=randn(700001, 3)),
    "colour_extremes_3": lambda: formula(lambda x: x.amax(-1) - x.amin(-1), x=rand(1201, 907, 3)),
    "response_norm": lambda: formula(response_norm, randn(181), x=randn(3, 53, 59, 181)),
    "attention_pool_middle": lambda: formula(
        lambda x, score: (x * score.softmax(1)).sum(1),
        x=randn(37, 499, 151),
        score=randn(37, 499, 1),
    ),
    "entropy_middle": lambda: formula(
        lambda x: (x.softmax(1) * x.log_softmax(1)).sum(1), x=randn(2, 43, 163, 167)
    ),
    "correlation_columns": lambda: formula(correlation, a=randn(30011, 47), b=randn(30011, 47)),
    "unit_vector_one_row": lambda: formula(lambda x: x / x.norm(), x=randn(3000029)),
    "log_sum_exp_one_row": lambda: formula(lambda x: x.logsumexp(-1), x=randn(1, 5000011)),
    "tiny_gate": lambda: formula(
        lambda x, w: (x @ w).sigmoid() * x.sum(-1, keepdim=True), randn(11, 3), x=randn(2, 11)
    ),
    "edge_energy": lambda: formula(edges, x=randn(5, 613, 617)),
    "strided_power": lambda: formula(
        lambda x: (x[:, ::2].pow(2) + x[:, 1::2].pow(2) + 1e-6).log(), x=randn(3001, 514)
    ),
    "gathered_edges": lambda: formula(
        lambda x, i, j: (x[i] * x[j]).sum(-1).sigmoid(),
        x=randn(10007, 37),
        i=randint(10007, (50021,)),
        j=randint(10007, (50021,)),
    ),
    "swap_middle_axes": lambda: formula(
        lambda x, b: (x.transpose(1, 2) + b).tanh(), randn(23), x=randn(17, 101, 61, 23)
    ),
    "half_layer_norm": lambda: formula(
        half_layer_norm, randn(1153), x=randn(1499, 1153).half(), skip=randn(1499, 1153).half()
    ),
    "half_column_sums": lambda: formula(
        lambda x, w: (x.to(w.dtype) * w).sum(0), rand(9001, 1), x=randn(9001, 419).half()
    ),
    "grouped_conv_3": lambda: layer(nn.Conv2d(57, 39, 5, 2, 2, groups=3), 2, 57, 79, 83),
    "grouped_conv_1d": lambda: layer(nn.Conv1d(192, 192, 9, padding=4, groups=16), 3, 192, 1009),
    "transposed_conv_5": lambda: layer(nn.ConvTranspose2d(52, 26, 5, 3, 1), 1, 52, 41, 43),
    "transposed_grouped": lambda: layer(nn.ConvTranspose2d(60, 60, 2, 2, groups=4), 2, 60, 53, 47),
    "capped_attention": lambda: formula(
        capped_attention, q=randn(2, 7, 211, 48), k=randn(2, 7, 401, 48), v=randn(2, 7, 401, 48)
    ),
}


def hidden_states(model: nn.Module, *shape: int) -> Workload:
    return Workload(Call(model, lambda m, x: m(x).last_hidden_state), {"x": randn(*shape)})


def layers(kind: str, width: int, heads: int, **config: object) -> nn.Module:
    sizes = {"hidden_size": width, "intermediate_size": 4 * width, "num_attention_heads": heads}
    return transformer(kind, num_hidden_layers=3, **sizes, **config)


MODELS: Suite = {
    "electra_5x43": lambda: text(layers("electra", 320, 5), 5, 43),
    "phi_1x151": lambda: text(layers("phi", 640, 8, vocab_size=20011, use_cache=False), 1, 151),
    "dinov2": lambda: hidden_states(layers("dinov2", 192, 3, image_size=266), 1, 3, 266, 266),
    "hubert": lambda: hidden_states(layers("hubert", 256, 4, conv_dim=[128] * 7), 1, 48017),
    "regnet_x_800mf": lambda: vision("regnet_x_800mf", 2, 157),
    "shufflenet_v2_x0_5": lambda: vision("shufflenet_v2_x0_5", 3, 199),
    "squeezenet1_0": lambda: vision("squeezenet1_0", 1, 251),
    "efficientnet_b2": lambda: vision("efficientnet_b2", 1, 211),
}

SUITES = {"fusion": FUSION, "models": MODELS}

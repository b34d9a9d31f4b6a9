"""Faster ways to run PyTorch's linear layers on a CPU."""

import torch
from torch import Tensor, nn

# Below this many weights, changing the layout costs more than it saves.
LEAST_WEIGHTS = 384 * 384


def use_onednn() -> None:
    """`f32` products go to MKL otherwise, which is at half of oneDNN's speed on AMD processors."""
    published = nn.functional.linear

    def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        if weight.numel() < LEAST_WEIGHTS:
            return published(inputs, weight, bias)
        rows = inputs.reshape(-1, inputs.shape[-1]).to_mkldnn()
        return published(rows, weight, bias).to_dense().view(*inputs.shape[:-1], -1)

    vars(nn.functional).update(linear=linear)


def round_weights(detector: nn.Module) -> None:
    """Autocast alone would convert every weight to `bf16` anew in each pass."""
    for layer in detector.modules():
        if isinstance(layer, nn.Linear):
            layer.to(torch.bfloat16)

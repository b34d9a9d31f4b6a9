"""One pass of DAR-Boost or of a detector, in each of PyTorch's forms."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from peers import exported, models, products
from peers.models import Transform
from peers.request import NOISE_LEVEL, Request

AUGMENTER = "darboost"


def configure(request: Request) -> None:
    torch.manual_seed(0)
    if request.threads:
        torch.set_num_threads(request.threads)
    if request.has("onednn"):
        products.use_onednn()
    if request.device != "cpu":
        torch.backends.cuda.matmul.allow_tf32 = request.precision != "f32"
        torch.backends.cudnn.allow_tf32 = request.precision != "f32"
        torch.backends.cudnn.benchmark = True


def noise(request: Request) -> Tensor:
    return NOISE_LEVEL * torch.randn(request.batch, request.samples, device=request.device)


def compiled(request: Request, module: nn.Module, **options: bool) -> Any:
    return torch.compile(module, options=options) if request.has("compile") else module


def features(request: Request) -> Transform:
    return models.features(request) or (lambda clips: clips)


def logits(request: Request, detector: nn.Module) -> Transform:
    inputs_of = features(request)
    network = compiled(request, detector, freezing=not detector.training)
    is_bf16 = request.has("bf16") or request.precision == "bf16"

    def logits_of(clips: Tensor) -> Tensor:
        inputs = inputs_of(clips)
        with torch.autocast(clips.device.type, torch.bfloat16, is_bf16):
            return network(inputs).float()

    return logits_of


class Learner:
    """A detector with its optimiser, and DAR-Boost in front if the request asks."""

    def __init__(self, request: Request) -> None:
        self.detector = models.detector(request)
        self.logits_of = logits(request, self.detector)
        self.boost = models.augmenter(request).to(request.device) if request.darboost else None
        self.modules = nn.ModuleList(filter(None, [self.detector, self.boost]))
        self.adam = torch.optim.Adam(self.modules.parameters(), 1e-6, weight_decay=1e-4, fused=True)

    def step(self, clips: Tensor, classes: Tensor) -> None:
        self.adam.zero_grad()
        augmented = self.boost(clips)[0] if self.boost else clips
        nn.functional.cross_entropy(self.logits_of(augmented), classes).backward()
        self.adam.step()


def scorer(request: Request, has_weights: bool = False) -> Transform:
    if request.has("onnx"):
        inputs_of, network = features(request), exported.session(request)
        return lambda clips: torch.from_numpy(network(inputs_of(clips).contiguous().numpy()))
    detector = models.detector(request).eval()
    if has_weights:
        detector.load_state_dict(torch.load(exported.path(request)))
    if request.has("bf16"):
        products.round_weights(detector)
    return torch.no_grad()(logits(request, detector))


def one_pass(request: Request) -> Callable[[], object]:
    configure(request)
    clips = noise(request)
    if request.case == AUGMENTER:
        boost = compiled(request, models.augmenter(request).to(request.device))
        return lambda: (boost.zero_grad(), boost(clips)[0].square().mean().backward())
    if request.case.endswith("-train"):
        learner, classes = Learner(request), torch.arange(len(clips), device=clips.device) % 2
        return lambda: learner.step(clips, classes)
    logits_of = scorer(request)
    return lambda: logits_of(clips)


def time(request: Request) -> dict[str, float]:
    run = one_pass(request)
    if request.device == "cpu":
        return request.best_time(run)
    return request.best_time(lambda: (run(), torch.cuda.synchronize(request.device)))


def export(request: Request) -> None:
    """Writes the graph or the weights that the request's form reads, unless they are there."""
    path = exported.path(request)
    if path.exists():
        return
    configure(request)
    detector, partial = models.detector(request).eval(), path.with_suffix(".partial")
    with torch.no_grad():
        if request.has("onnx"):
            inputs = (features(request)(noise(request)).contiguous(),)
            torch.onnx.export(detector, inputs, partial, input_names=[exported.INPUT], dynamo=False)
        else:
            torch.save(detector.state_dict(), partial)
    partial.replace(path)


def convolution_backward_flops(*shapes: Any, **_: Any) -> int:
    """Each gradient costs what the forward pass did, also in a grouped convolution."""
    gradient, _input, weight, *_rest, wanted = shapes
    return 2 * math.prod(gradient) * math.prod(weight[1:]) * sum(wanted[:2])


def count(request: Request) -> dict[str, float]:
    """The operations in the published code's products and convolutions, in one pass."""
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    run = one_pass(replace(request, batch=1, form="published"))
    formulas = {torch.ops.aten.convolution_backward: convolution_backward_flops}
    counter = FlopCounterMode(display=False, custom_mapping=formulas)
    with sdpa_kernel(SDPBackend.MATH), counter:
        run()
    return {"flops": counter.get_total_flops() * request.batch}


def version(_: Request) -> dict[str, str]:
    from importlib import metadata

    names = ("torch", "onnxruntime", "numpy", "scipy")
    found = {package.name: package.version for package in metadata.distributions()}
    return {"text": ", ".join(f"{name} {found[name]}" for name in names if name in found)}

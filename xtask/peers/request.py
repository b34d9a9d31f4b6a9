"""What to run, where its code is, and how it is timed."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

NOMINAL_RATE_HZ = 16_000
NOISE_LEVEL = 0.1
# As in `darboost bench`.
MIN_PASSES = 2
MAX_PASSES = 20


@dataclass(frozen=True)
class Request:
    peers: str
    """The folder of checkouts, which may have any names."""
    case: str = ""
    """As `darboost bench` names it."""
    form: str = "published"
    """Or changes to it joined by `+`: fft, channels-last, compile, onnx, onednn, bf16."""
    batch: int = 1
    samples: int = 64_600
    rate_hz: int = NOMINAL_RATE_HZ
    settings: dict[str, Any] = field(default_factory=dict)
    """Under the keys of a darboost config."""
    darboost: bool = False
    """Whether a training step includes DAR-Boost."""
    device: str = "cpu"
    precision: str = "f32"
    threads: int | None = None
    seconds: float = 8.0
    """Passes stop once they have taken this long."""
    give_up_ms: float | None = None
    """One timed pass is enough if it is slower than this."""
    cache: str = ""
    """The folder for weights and exported graphs."""
    paths: list[str] = field(default_factory=list)
    """A script's inputs, then its output."""

    @property
    def architecture(self) -> str:
        return self.case.rsplit("-", 1)[0]

    def has(self, change: str) -> bool:
        return change in self.form.split("+")

    def at_rate(self, nominal: float) -> float:
        """A frequency or filter length for 16 kHz, scaled as darboost scales it."""
        return nominal * self.rate_hz / NOMINAL_RATE_HZ

    def find(self, pattern: str) -> Path:
        """The first match of `pattern` in any checkout."""
        for path in sorted(Path(self.peers).glob(f"*/{pattern}")):
            return path
        raise FileNotFoundError(f"no checkout under {self.peers} holds {pattern}")

    def best_time(self, run: Callable[[], object]) -> dict[str, float]:
        run()
        times: list[float] = []
        while len(times) < MIN_PASSES or (len(times) < MAX_PASSES and sum(times) < self.seconds):
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
            if self.give_up_ms is not None and 1e3 * min(times) > self.give_up_ms:
                break
        return {"ms": 1e3 * min(times)}


def load(folder: Path, module: str) -> ModuleType:
    sys.path.insert(0, str(folder))
    return import_module(module)

"""The model of a job: known early, so that bad input is found first, and loaded late."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import generator
from bridge.jobs.output import Output, log
from generator.errors import InputError
from generator.settings import Acceleration, Preset, choose_model, find_model, introduction

if TYPE_CHECKING:
    from generator.sampling.video import Generator


class ModelRequest:
    """A model's name or path, or one that is loaded already and keeps its own preset."""

    def __init__(self, model: "str | Path | Generator", preset: str | None = None, accelerate: Iterable[str] = ()):
        self._preset, self._accelerate = checked_speed(preset, accelerate)
        self.model, self._reason = model, None
        if isinstance(model, str | Path):
            choice = choose_model(model)
            self.model, self._reason, self.config = choice.model, choice.reason, find_model(choice.model)
        elif self._preset in (None, model.preset) and set(self._accelerate) <= set(model.accelerate):
            self.config = model.config
        else:
            raise InputError("a loaded model keeps its own preset and accelerations; give them to generator.load")

    def introduce(self) -> None:
        log.info(introduction(self.config, self._reason))

    def load(self) -> "Generator":
        if isinstance(self.model, str | Path):
            return generator.load(self.model, preset=self._preset or Preset.EXACT, accelerate=self._accelerate)
        return self.model


def checked_speed(preset: str | None, accelerate: Iterable[str]) -> tuple[Preset | None, tuple[Acceleration, ...]]:
    if preset not in (None, *Preset):
        raise InputError(f"{preset!r} is not one of {', '.join(Preset)}", place="preset")
    names = sorted({accelerate} if isinstance(accelerate, str) else set(accelerate))
    if unknown := [name for name in names if name not in list(Acceleration)]:
        raise InputError(f"{unknown[0]!r} is not one of {', '.join(Acceleration)}", place="accelerate")
    return None if preset is None else Preset(preset), tuple(map(Acceleration, names))


def describe_model(output: Output, model: "Generator", seed: int) -> None:
    config = model.config
    output.record |= {"model": config.name, "model_note": config.note, "seed": seed, "size": config.size}
    weights = config.model_dump(mode="json", include={"checkpoint", "base", "draft_parts"}, exclude_none=True)
    output.record |= {"weights": weights, "preset": model.preset, "accelerate": list(model.accelerate)}
    output.record |= {"sampling": config.sampling.model_dump(), "device": str(model.denoiser.device)}

"""The model of a job: known early, so that bad input is found first, and loaded late."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import generator
from bridge.jobs.output import Output, log
from generator.errors import InputError
from generator.settings import Preset, choose_model, find_model, introduction, read_accelerations, read_preset

if TYPE_CHECKING:
    from generator.sampling.video import Generator


class ModelRequest:
    """A model's name or path, or one that is loaded already and keeps its own preset."""

    def __init__(self, model: "str | Path | Generator", preset: str | None = None, accelerate: Iterable[str] = ()):
        self._preset, self._accelerate = read_preset(preset or Preset.EXACT), read_accelerations(accelerate)
        self.model = model
        self.reason: str | None = None
        """Why `auto` picked the model."""
        if isinstance(model, str | Path):
            choice = choose_model(model)
            self.choose(choice.model, choice.reason)
        elif (preset is None or self._preset == model.preset) and set(self._accelerate) <= set(model.accelerate):
            self.config = model.config
        else:
            raise InputError("a loaded model keeps its own preset and accelerations; give them to generator.load")

    def choose(self, model: str | Path, reason: str | None) -> None:
        self.model, self.reason, self.config = model, reason, find_model(model).with_preset(self._preset)

    def introduce(self) -> None:
        log.info(introduction(self.config, self.reason))

    def load(self) -> "Generator":
        if isinstance(self.model, str | Path):
            return generator.load(self.model, preset=self._preset, accelerate=self._accelerate)
        return self.model


def describe_model(output: Output, model: "Generator", seed: int) -> None:
    config = model.config
    output.record |= {"model": config.name, "model_note": config.note, "seed": seed, "size": model.size}
    weights = config.model_dump(mode="json", include={"checkpoint", "base", "draft_parts"}, exclude_none=True)
    output.record |= {"weights": weights, "preset": model.preset, "accelerate": list(model.accelerate)}
    output.record |= {"sampling": config.sampling.model_dump(), "device": str(model.denoiser.device)}

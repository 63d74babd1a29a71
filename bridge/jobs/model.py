"""The model of a job: known early, so that bad input is found first, and loaded late."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import generator
from bridge.jobs.output import Output, log
from bridge.projection.styles import undrawn_objects
from bridge.scene import Scene
from generator.conditions import Conditions
from generator.draft.config import read_parts_config
from generator.errors import InputError
from generator.settings import (
    ModelConfig,
    Preset,
    choose_model,
    find_model,
    introduction,
    read_accelerations,
    read_preset,
)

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


def describe_model(
    output: Output, model: "Generator", seed: int, scene: Scene, first: Conditions, prompt: str | None
) -> None:
    """Records what makes the video, and warns where the scene, its `first` frame or the user's prompt is beyond it."""
    config = model.config
    output.record |= {"model": config.name, "model_note": config.note, "seed": seed, "size": model.size}
    weights = config.model_dump(mode="json", include={"checkpoint", "base", "draft_parts"}, exclude_none=True)
    output.record |= {"weights": weights, "preset": model.preset, "accelerate": list(model.accelerate)}
    output.record |= {"sampling": config.sampling.model_dump(), "device": str(model.denoiser.device)}
    for warning in [*model.warnings(first), *_untold(scene, config, prompt)]:
        output.warn(warning)


def _untold(scene: Scene, config: ModelConfig, prompt: str | None) -> Iterator[str]:
    """What the user asked for that this model cannot be told."""
    if not config.denoiser.takes_points and (names := undrawn_objects(scene)):
        listed = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
        yield f"the model has no class for {listed}: labelled in the scene, but missing from the video"
    if prompt and config.draft_parts:
        stems = read_parts_config(config.draft_parts).text.stems
        yield f"{config.name} reads only the words of a prompt that start with: {', '.join(stems)}"

"""simreal as a worker."""

from collections.abc import Callable
from dataclasses import fields

import numpy as np
import torch

import generator
from generator.conditions import Conditions

from .serving import Clip, serve


class Ours:
    def __init__(self, model: str, device: str, dtype: str, preset: str, accelerate: list[str]) -> None:
        self._model = generator.load(model, device, getattr(torch, dtype), preset=preset, accelerate=accelerate)
        self._config = self._model.config

    def generate(self, clip: Clip, steps: int | None, lap: Callable[[], None]) -> np.ndarray:
        plain = {key: clip[key].item() for key in ("fps", "cameras_known")}
        plain["prompts"] = tuple(map(tuple, clip["prompts"].tolist()))
        conditions = Conditions(**{field.name: clip[field.name] for field in fields(Conditions)} | plain)
        sampling = self._config.sampling.model_copy(update={"steps": steps} if steps else {})
        self._model.config = self._config.model_copy(update={"sampling": sampling})
        if sampling.sampler == "windows":
            return self._model.generate(conditions, seed=0, progress=lambda *_: lap())
        stepper, frames = self._model.stepper(seed=0), []
        for index in range(len(conditions)):
            if frame := stepper.step(conditions.window(index, index + 1)):
                frames.append(frame.images)
            lap()
        return np.stack(frames)


if __name__ == "__main__":
    serve(Ours)

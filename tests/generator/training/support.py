"""Tiny recipes and made-up clips. As a script, trains each recipe file given in the folder of the same name."""

import os
import signal
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
import yaml
from safetensors.torch import load_file, save_file

from generator.config import overlay
from generator.draft.config import PartsConfig
from generator.draft.parts import DraftParts
from generator.training.data import Clip, UnreadablePicture
from generator.training.recipe import read_recipe
from generator.training.run import train
from tests.generator import tiny

ROOT = Path(__file__).parents[3]
PARTS = {
    "autoencoder": {"latent_channels": 3, "width": 4, "blocks": 1},
    "text": {"stems": ["view", "at"], "tokens": 2, "width": 6},
}


@dataclass(frozen=True)
class RandomClips:
    """Eight clips of noise, of which those in `damaged` cannot be read."""

    cameras: int = 3
    size: tuple[int, int] = (tiny.WIDTH, tiny.HEIGHT)
    damaged: tuple[int, ...] = ()
    labelled: bool = True

    def clips(self, key, frames, views):
        number, views = int(np.random.default_rng(key).integers(8)), views or self.cameras
        if number in self.damaged:
            raise UnreadablePicture(f"{number}.jpg", "truncated")
        random = np.random.default_rng(number)
        conditions = tiny.conditions(frames, tiny.NUSCENES[:views], size=self.size)
        conditions = replace(conditions, layout=random.permuted(conditions.layout))
        images = random.integers(0, 256, (frames, views, *self.size[::-1], 3), np.uint8)
        ids = tuple(tuple(f"{number} {frames} {views} {t} {v}" for v in range(views)) for t in range(frames))
        return [Clip(replace(conditions, cameras_known=self.labelled), images, self.labelled, self.labelled, ids)]


@dataclass(frozen=True)
class Signalling(RandomClips):
    """Sends its process a signal when training asks for the clip of that number."""

    at: int = 0
    signal: int = signal.SIGKILL

    def clips(self, key, frames, views):
        if key[-1] == self.at:
            os.kill(os.getpid(), self.signal)
        return super().clips(key, frames, views)


SOURCES = {"three": RandomClips(3), "two": RandomClips(2, damaged=(5,))}


def write_model(folder):
    denoiser = tiny.denoiser(pooled_width=6, head_width=20)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        parts = DraftParts(PartsConfig(**PARTS))
    # As a finished run stores them, so that what is not trained comes out the same.
    for module, name in ((denoiser, "denoiser"), (parts, "parts")):
        save_file({key: x.half() for key, x in module.state_dict().items()}, folder / f"{name}.safetensors")
    model = {
        "denoiser": denoiser.config.model_dump(mode="json"),
        "checkpoint": "denoiser.safetensors",
        "draft_parts": "parts.safetensors",
        "size": [tiny.WIDTH, tiny.HEIGHT],
        "sampling": {"steps": 2, "window": 3, "carried_frames": 1},
    }
    (folder / "model.yaml").write_text(yaml.safe_dump(model))
    (folder / "parts.yaml").write_text(yaml.safe_dump(PARTS))
    return folder


def stage(steps=2, **changes):
    schedule = {"steps": steps, "learning_rate": 0.01}
    base = {"name": "only", "trains": "everything", "schedule": schedule, "batches": [{"clips": 4, "frames": 3}]}
    return overlay(base, changes)


def write_recipe(path, start, *stages, data=("three",), **changes):
    recipe = {
        "model": {"extends": str(start)},
        "data": {name: {"kind": "scenes", "path": name} for name in data},
        "stages": list(stages or [stage()]),
        "preview_every": 0,
    }
    path.with_suffix(".yaml").write_text(yaml.safe_dump(overlay(recipe, changes)))
    return path.with_suffix(".yaml")


def run(folder, start, *stages, sources=SOURCES, overwrite=False, **changes):
    train(read_recipe(write_recipe(folder, start, *stages, **changes)), sources, folder, overwrite, progress=False)
    return folder


def state(folder, name="only"):
    return load_file(folder / "checkpoints" / f"{name}.state.safetensors")


def command(*recipes):
    return [sys.executable, "-m", "tests.generator.training.support", *map(str, recipes)]


if __name__ == "__main__":
    torch.set_num_threads(1)
    sources = {"three": Signalling(at=int(os.environ["KILL_AT"]))} if "KILL_AT" in os.environ else SOURCES
    for file in map(Path, sys.argv[1:]):
        train(read_recipe(file), sources, file.parent / file.name.partition(".")[0], progress=False)

"""How closely a model trained on previews follows its layout, on maps and scenes that it has not seen.

python -m benchmarks.draft_quality MAP.xodr ... [--model draft] [--sets library towns long]

A segmenter that has seen only shaded previews finds road and vehicles in the generated frames. The truth is the
preview's masks. Intersections and unions are summed over all pixels of a set.
"""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

import bridge
import generator
from benchmarks.preview_segmenter import ROAD, VEHICLE, Segmenter, load_segmenter, true_classes
from benchmarks.town_traffic import town_traffic
from bridge.library import library_files
from bridge.projection import Projector
from bridge.projection.preview import Preview
from generator.sampling.video import Generator

_RIGS = ("nuscenes", "waymo", "av2", "front")
_SCORED, _LONG = 20, 200
"""Frames: those that are scored together, and those of a long video."""


class Scores:
    """Named tallies of pictures against a scene's preview."""

    def __init__(self, segmenter: Segmenter, size: tuple[int, int]) -> None:
        self._segmenter, self._size = segmenter, size
        self._sums: dict[str, np.ndarray] = {}

    def add(self, scene: bridge.Scene, start: int, videos: dict[str, np.ndarray], preview_as: str) -> None:
        """Scores every second frame of videos that begin at frame `start`, and the preview itself for comparison."""
        preview, frames = Preview(scene, self._size), range(start + 1, start + _SCORED, 2)
        truth = np.stack([true_classes(scene, preview, frame) for frame in frames])
        shaded = np.stack([preview.color(frame) for frame in frames])
        for name, pictures in (
            {name: video[1:_SCORED:2] for name, video in videos.items()} | {preview_as: shaded}
        ).items():
            found = self._segmenter.classes(pictures)
            counts = [
                join(found == kind, truth == kind).sum()
                for kind in (ROAD, VEHICLE)
                for join in (np.logical_and, np.logical_or)
            ]
            error = np.square(pictures.astype(np.float32) - shaded).mean(axis=(2, 3, 4))
            self._sums[name] = self._sums.get(name, 0) + np.array([*counts, error.sum(), error.size])

    def rows(self) -> Iterator[str]:
        for name, sums in self._sums.items():
            road, vehicles, error = sums[::2] / sums[1::2]
            psnr = f"{10 * np.log10(255**2 / error):.1f} dB" if error else ""
            yield f"{name:44} road {road:.3f}  vehicles {vehicles:.3f}  {psnr}"


def generate(model: Generator, scene: bridge.Scene, start: int, stop: int) -> np.ndarray:
    return model.generate(Projector(scene, model.size).window(start, stop))


def frame_by_frame(model: Generator, scene: bridge.Scene) -> np.ndarray:
    projector, stepper = Projector(scene, model.size), model.stepper()
    return np.stack([stepper.step(projector.window(frame, frame + 1)).images for frame in range(scene.frames)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maps", nargs="+", type=Path)
    parser.add_argument("--model", default="draft")
    parser.add_argument("--sets", nargs="+", default=["library", "towns", "long", "stepped"])
    parser.add_argument("--seeds", type=int, default=2, help="scenes for each map and rig")
    parser.add_argument("--long-rig", default="nuscenes")
    parser.add_argument("--segmenter", type=Path, default=Path("runs/segmenter.safetensors"), help="made if absent")
    arguments = parser.parse_args()
    model = generator.load(arguments.model)
    segmenter = load_segmenter(arguments.segmenter, model.size, arguments.maps)
    for name in arguments.sets:
        scores = Scores(segmenter, model.size)
        if name == "library":
            for case in library_files():
                scene = bridge.load(case, seconds=5)
                scores.add(scene, 30, {name: generate(model, scene, 30, 50)}, "library, the preview itself")
        elif name == "towns":
            for seed, (rig, town, _) in enumerate(product(_RIGS, arguments.maps, range(arguments.seeds))):
                scene = town_traffic(town, seed, rig, _SCORED / 10)
                video = generate(model, scene, 0, _SCORED)
                videos = {"towns": video, f"towns, {rig}": video, "towns, mirrored": video[..., ::-1, :].copy()}
                scores.add(scene, 0, videos, "towns, the preview itself")
        else:
            for seed, (town, _) in enumerate(product(arguments.maps, range(arguments.seeds)), start=100):
                scene, last = town_traffic(town, seed, arguments.long_rig, _LONG / 10), _LONG - _SCORED
                video = generate(model, scene, 0, _LONG) if name == "long" else frame_by_frame(model, scene)
                scores.add(scene, 0, {f"{name}, first 2 s": video}, f"{name}, first 2 s of the preview")
                ends = {
                    f"{name}, last 2 s": video[last:],
                    f"{name}, last 2 s made alone": generate(model, scene, last, _LONG),
                }
                scores.add(scene, last, ends, f"{name}, last 2 s of the preview")
        print("\n".join(scores.rows()), flush=True)


if __name__ == "__main__":
    main()

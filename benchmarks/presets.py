"""Candidates for `--preset fast` on the trained draft model: their work, distance from `exact` and adherence.

python -m benchmarks.presets MAP.xodr ... [--sets windows queue draft] [--clips 12]

`windows` and `queue` sample the draft model as the released models are sampled, except with less guidance: it saw few
clips without conditions, and at 4 it paints vehicles as noise. `draft` samples it in its own way. Each clip is a second
of random traffic from a front camera. Adherence is the intersection over union of benchmarks/draft_quality.py.
"""

import argparse
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

import bridge
import generator
from benchmarks.preview_segmenter import ROAD, VEHICLE, Segmenter, load_segmenter, true_classes
from benchmarks.town_traffic import town_traffic
from bridge.projection.preview import Preview
from generator.conditions import Conditions
from generator.sampling.config import SamplingConfig
from generator.sampling.video import Generator

_RELEASED = {"guidance": 2, "anchoring": 0, "shift": 3}
_MULTISTEP = {"solver": "multistep"}
SETS: dict[str, tuple[dict[str, Any], list[dict[str, Any]]]] = {
    "windows": (
        _RELEASED | {"steps": 40},
        [
            {"steps": 8},
            {"steps": 8} | _MULTISTEP,
            {"steps": 15, "guidance": 1} | _MULTISTEP,
            {"steps": 10, "guided_levels": (0.75, 1)} | _MULTISTEP,
            {"steps": 9, "guided_levels": (0.1, 0.93)} | _MULTISTEP,
            {"steps": 12, "cache_interval": 2} | _MULTISTEP,
            {"steps": 14, "cache_interval": 2, "guided_levels": (0.1, 0.95)} | _MULTISTEP,
            {"steps": 19, "cache_interval": 3, "guided_levels": (0.1, 0.95)} | _MULTISTEP,
        ],
    ),
    "queue": (
        _RELEASED | {"steps": 24, "sampler": "queue", "carried_frames": 0, "step_references": 0},
        [
            {"steps": 12},
            {"steps": 12} | _MULTISTEP,
            {"steps": 12, "cache_interval": 2} | _MULTISTEP,
            {"steps": 6} | _MULTISTEP,
        ],
    ),
    "draft": ({}, [{"steps": 2}, {"cache_interval": 2}, {"cache_interval": 3}]),
}
"""What `exact` lays over the draft model's sampling, and what each candidate lays over that."""


def sample(draft: Generator, keys: dict[str, Any], clips: list[Conditions]) -> tuple[np.ndarray, int]:
    """The videos, and the number of blocks that were run for them."""
    sampling = SamplingConfig(**draft.config.sampling.model_dump() | keys)
    config = draft.config.model_copy(update={"sampling": sampling})
    model, counts = Generator(config, draft.denoiser, draft.autoencoder, draft.text_encoder), []

    def run(blocks: list, *arguments: Any, **keywords: Any) -> Any:
        counts.append(len(blocks))
        return draft.denoiser.run(blocks, *arguments, **keywords)

    model.run_blocks = run
    return np.stack([model.generate(clip, seed) for seed, clip in enumerate(clips)]), sum(counts)


def rows(name: str, draft: Generator, segmenter: Segmenter, scenes: list[bridge.Scene]) -> Iterator[str]:
    clips, previews = [bridge.project(scene, draft.size) for scene in scenes], [Preview(x, draft.size) for x in scenes]
    truth = np.array([[true_classes(x, p, t) for t in range(x.frames)] for x, p in zip(scenes, previews, strict=True)])
    exact, candidates = SETS[name]
    expected, whole = sample(draft, exact, clips)
    for keys in [{}, *candidates]:
        videos, blocks = sample(draft, exact | keys, clips) if keys else (expected, whole)
        found = segmenter.classes(videos)
        road, vehicles = (
            ((found == k) & (truth == k)).sum() / ((found == k) | (truth == k)).sum() for k in (ROAD, VEHICLE)
        )
        errors = np.square(videos.astype(np.float32) - expected).reshape(len(clips), -1).mean(axis=1)
        psnr = 10 * np.log10(255**2 / errors) if keys else np.full(1, np.inf)
        distance = f"{psnr.mean():4.1f} dB from exact (worst {psnr.min():4.1f})"
        adherence = f"road {road:.3f}, vehicles {vehicles:.3f}"
        yield f"{name}: {whole / blocks:4.1f} times fewer blocks, {distance}, {adherence}  {keys or 'exact'}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("maps", nargs="+", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--clips", type=int, default=12)
    parser.add_argument("--segmenter", type=Path, default=Path("runs/segmenter.safetensors"), help="made if absent")
    arguments = parser.parse_args()
    draft = generator.load("draft")
    segmenter = load_segmenter(arguments.segmenter, draft.size, arguments.maps)
    towns = zip(range(arguments.clips), cycle(arguments.maps))
    scenes = [town_traffic(town, seed, "front", seconds=1) for seed, town in towns]
    for name in arguments.sets:
        for row in rows(name, draft, segmenter, scenes):
            print(row, flush=True)


if __name__ == "__main__":
    main()

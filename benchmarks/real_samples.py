"""Trains a small model on the real samples together, and scores how well it reproduces them from their conditions.

python benchmarks/real_samples.py SAMPLES FOLDER [--autoencoder-steps 300] [--steps 500]

SAMPLES holds data/nuscenes, data/nuscenes_lidar, data/waymo, data/cosmos and data/video. FOLDER gets the recipe, the
run and sheet.png. The pictures that are scored are the ones trained on: this tests the path, not generalisation.
"""

import argparse
import resource
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml
from PIL import Image, ImageDraw

import generator
from bridge.training import RealClips
from generator.training.recipe import read_recipe

SHOWN = 3


def recipe(data: Path, autoencoder_steps: int, steps: int) -> dict:
    """Stills only, since most of the samples are a single frame."""
    unlabelled, cosmos = ["calibration", "boxes", "map"], "cosmos/multiview_hdmap_posttrain_dataset"
    sets = {
        "boston": ("nuscenes", "nuscenes/v1.0-mini", 2, ["map"], 12),
        "singapore": ("nuscenes", "nuscenes_lidar", 2, ["map"], 6),
        "waymo": ("waymo", "waymo/v1", 10, ["map"], 5),
        "cosmos": ("videos", cosmos, 0.5, ["calibration"], 14),
        "kitti": ("videos", "video/kitti", 0.1, unlabelled, 1),
    }
    muon = {"kind": "muon", "betas": [0.9, 0.98], "weight_decay": 0.02, "max_gradient_norm": 1}
    schedule = {"warmup_steps": 10, "decay_share": 0.6}
    tasks = {"video_prediction": 0, "image_prediction": 0, "video_generation": 1, "image_generation": 0}
    return {
        "model": {"extends": "draft"},
        "data": {
            name: {"kind": kind, "path": str(data / path), "fps": fps, "allow_missing": missing, "weight": weight}
            | {"pool_batches": 2, "passes": 10_000}
            for name, (kind, path, fps, missing, weight) in sets.items()
        },
        "stages": [
            {"name": "autoencoder", "trains": "autoencoder", "batch": 14, "optimizer": muon}
            | {"schedule": schedule | {"steps": autoencoder_steps, "learning_rate": 0.002}},
            {"name": "denoiser", "trains": "everything", "optimizer": muon}
            | {"schedule": schedule | {"steps": steps, "learning_rate": 0.004}}
            | {"batches": [{"clips": 7, "frames": 1, "views": 1}]}
            | {"step": {"tasks": tasks, "dropout": dict.fromkeys(("text", "boxes", "map", "cameras"), 0), "shift": 5}},
        ],
    }


def psnr(made: np.ndarray, real: np.ndarray) -> float:
    return float(np.mean(10 * np.log10(255**2 / np.square(made.astype(float) - real).mean(axis=(1, 2, 3)))))


def score(folder: Path) -> None:
    """Shuffled, a picture gets the conditions of another of its data set, or of another data set if it is alone."""
    settings, model = read_recipe(folder / "real.yaml"), generator.load(folder / "run")
    stills = {}
    for name, config in settings.data.items():
        source = RealClips(name, config, settings.model.size)
        stills[name] = [source.clips((0, number), 1, 1)[0] for number in range(source.count(1, 1))]
    print("| Data | Pictures | True | All shuffled | Layouts shuffled | Mean picture |\n|---|---|---|---|---|---|")
    columns = []
    for name, clips in stills.items():
        own = [clip.conditions for clip in clips]
        others = own[1:] + own[:1] if len(own) > 1 else [next(iter(stills.values()))[0].conditions]
        mixed = [replace(mine, layout=other.layout) for mine, other in zip(own, others, strict=True)]
        made = [np.stack([model.generate(one, seed=0)[0, 0] for one in given]) for given in (own, others, mixed)]
        real = np.stack([clip.images[0, 0] for clip in clips])
        mean = f"{psnr(real.mean(axis=0), real):.1f}" if len(real) > 1 else ""
        print(f"| {name} | {len(real)} | {' | '.join(f'{psnr(x, real):.1f}' for x in made)} | {mean} |")
        layouts = np.stack([np.maximum(*np.split(one.layout[0, 0], 2)).transpose(1, 2, 0) for one in own])
        columns += [np.vstack(column) for column in zip(layouts[:SHOWN], real, *made, strict=False)]
    half = -(-len(columns) // 2)
    columns += [np.zeros_like(columns[0])] * (2 * half - len(columns))
    sheet = Image.fromarray(np.vstack([np.hstack(columns[:half]), np.hstack(columns[half:])]))
    for row, title in enumerate(("layout", "real", "true conditions", "all shuffled", "layouts shuffled") * 2):
        ImageDraw.Draw(sheet).text((4, 4 + row * settings.model.size[1]), title, stroke_width=2, stroke_fill="black")
    sheet.save(folder / "sheet.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--autoencoder-steps", type=int, default=300)
    parser.add_argument("--steps", type=int, default=500)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    file = options.folder / "real.yaml"
    content = recipe(options.samples.absolute() / "data", options.autoencoder_steps, options.steps)
    file.write_text(yaml.safe_dump(content, sort_keys=False))
    subprocess.run([Path(sys.executable).with_name("simreal"), "train", file, "-o", options.folder / "run"], check=True)
    print(f"Training took {sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]):.0f} s of CPU.")
    score(options.folder)


if __name__ == "__main__":
    main()

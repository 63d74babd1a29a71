"""How closely a model trained on previews follows its layout, on scenes that it has not seen.

python benchmarks/draft_quality.py [SOURCE ...] [--model draft]

By day the preview's cars are the only deep blue things, and its roads the only dark grey ones below the horizon, so
colour alone tells where the model has put them. The truth is the preview of the same scene.
"""

import argparse
from dataclasses import replace

import numpy as np

import bridge
import generator
from bridge.projection.preview import Preview
from bridge.scene import Weather, load_rig
from bridge.sources.synthetic import random_scene


def cars(pictures: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(pictures.astype(int), -1, 0)
    return (blue > 2.2 * red) & (blue > 1.5 * green) & (blue > 90) & (red < 70)


def road(pictures: np.ndarray) -> np.ndarray:
    ground = pictures[..., pictures.shape[-3] // 2 :, :, :]
    return (np.ptp(ground, axis=-1) < 22) & (np.abs(ground.mean(axis=-1) - 82) < 25)


def overlap(ours: np.ndarray, truth: np.ndarray) -> float:
    return (ours & truth).sum() / max(1, (ours | truth).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", help="default: 12 random scenes")
    parser.add_argument("--model", default="draft")
    parser.add_argument("--seconds", type=float, default=1.0)
    arguments = parser.parse_args()
    model = generator.load(arguments.model)
    scenes = [bridge.load(source, seconds=arguments.seconds) for source in arguments.sources]
    scenes = scenes or [random_scene(seed, load_rig(), round(10 * arguments.seconds)) for seed in range(12)]
    videos, truths = [], []
    for scene in scenes:
        sunny = replace(scene, weather=((0.0, Weather()),))
        preview = Preview(sunny, model.size)
        videos.append(model.generate(bridge.project(sunny, model.size)))
        truths.append(np.stack([preview.color(frame) for frame in range(scene.frames)]))
    video, truth = np.concatenate(videos), np.concatenate(truths)
    # The same video against other views' truth shows what chance gives.
    for name, against in (("its own view", truth), ("the next view", np.roll(truth, 1, axis=1))):
        scores = (f"{kind.__name__} {overlap(kind(video), kind(against)):.2f}" for kind in (road, cars))
        print(f"IoU with {name}: {', '.join(scores)}")


if __name__ == "__main__":
    main()

"""Scores shifted views on random scenes that no model has seen, against the shaded preview from the shifted cameras.

python -m benchmarks.shift_quality [--model draft-shift] [--scenes 8] [--frames 10] [--sheet FILE.png]

PSNR is the mean over scenes. The depth error is relative, over the pixels whose true depth is under 80 m; where no
depth is given there, it counts as 100%.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

import generator
from bridge.points import Accumulator, PointProjector, shifted
from bridge.points.previews import Film, PreviewRecording, with_room
from bridge.projection import Projector
from bridge.scene import load_rig
from bridge.sources.synthetic import random_scene
from generator.conditions import coded_depth
from generator.sampling.depth import stream_rgbd
from generator.sampling.pixels import decode_frames, encode_frames

SHIFTS_M = (1, 2, 4)
SENSORS = {"depth": None, "LiDAR": 32}
MARGIN_FRAMES = 5
"""Recorded before and after those that are scored."""
DEPTH_RANGE_M = 80


def psnr(made, truth):
    return -10 * np.log10(np.mean(((made.astype(np.float32) - truth) / 255) ** 2))


def depth_errors(made, truth):
    """The median and the mean."""
    near = truth < DEPTH_RANGE_M
    errors = np.where(np.isfinite(made[near]), np.abs(made[near] / truth[near] - 1), 1)
    return np.median(errors), errors.mean()


def versions(scene, shift, worlds, frames, draft, model):
    """Each way to make the shifted video, by name, with its pictures and any depth. The truth comes first."""
    moved, film = shifted(scene, shift), Film(scene, model.size, shift)
    _, truth, depth = map(np.stack, zip(*map(film.take, frames), strict=True))
    yield "truth", truth, depth
    yield "layout only", draft.generate(Projector(moved, model.size).window(frames.start, frames.stop)), None
    latents = encode_frames(draft.autoencoder, truth, draft.denoiser.device)
    yield "truth through the autoencoder", decode_frames(draft.autoencoder, latents), None
    for sensor, world in worlds.items():
        conditions = PointProjector(moved, world, model.size).window(frames.start, frames.stop)
        colors, code = conditions.layout[:, :, 6:9], conditions.layout[:, :, 9] / np.float32(255)
        yield f"{sensor}: filled points", colors.transpose(0, 1, 3, 4, 2), coded_depth(code)
        yield f"{sensor}: {model.name}", *map(np.concatenate, zip(*stream_rgbd(model, conditions), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="draft-shift")
    parser.add_argument("--rig", default="nuscenes")
    parser.add_argument("--scenes", type=int, default=8)
    parser.add_argument("--frames", type=int, default=10)
    parser.add_argument("--sheet", type=Path, help="a row for each scene: every version of one view at the last shift")
    arguments = parser.parse_args()
    draft, model, rig = generator.load("draft"), generator.load(arguments.model), load_rig(arguments.rig)
    frames, scores, errors, rows = range(MARGIN_FRAMES, MARGIN_FRAMES + arguments.frames), {}, defaultdict(list), []
    # Training draws its scenes' seeds from 2 ** 63, so these few are new to it.
    for seed in range(arguments.scenes):
        side = (-1) ** seed
        scene = with_room(random_scene(seed, rig, frames.stop + MARGIN_FRAMES), *(side * m for m in SHIFTS_M))
        film = Film(scene, model.size)
        worlds = {
            name: Accumulator(PreviewRecording(scene, film, beams), model.size) for name, beams in SENSORS.items()
        }
        for shift in SHIFTS_M:
            (_, truth, true_depth), *made = versions(scene, side * shift, worlds, frames, draft, model)
            for name, video, depth in made:
                scores.setdefault(name, defaultdict(list))[shift].append(psnr(video, truth))
                if depth is not None:
                    errors[name, shift].append(depth_errors(depth, true_depth))
        rows.append(np.hstack([video[-1, (seed + 1) % len(rig.cameras)] for video in (truth, *(m[1] for m in made))]))
    report(scores, errors)
    if arguments.sheet:
        cv2.imwrite(str(arguments.sheet), np.vstack(rows)[..., ::-1])


def report(scores, errors):
    print("PSNR in dB (the least gain of a scene over the layout alone); median and mean depth error")
    for name, by_shift in scores.items():
        cells = []
        for shift, values in by_shift.items():
            cell = f"{shift} m: {np.mean(values):.1f} ({min(np.subtract(values, scores['layout only'][shift])):+.1f})"
            if found := errors[name, shift]:
                cell += " {:.1%} {:.1%}".format(*np.mean(found, axis=0))
            cells.append(f"{cell:32}")
        print(f"{name:32}", *cells)


if __name__ == "__main__":
    main()

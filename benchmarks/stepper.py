"""Time, memory and drift of the frame-by-frame generator, over a scene that is driven again and again.

python benchmarks/stepper.py [SOURCE] [--model draft] [--rig nuscenes] [--steps 100] [--picture FILE.png]

Each line is a fifth of the run. "Error" is the mean difference from the shaded preview, out of 255, which means
something only for a model that imitates it. Projection is not timed. Memory is read as Linux gives it.
"""

import argparse
import resource
import time

import imageio.v3 as imageio
import numpy as np

import bridge
import generator
from bridge.projection.preview import Preview


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", default="child_behind_van")
    parser.add_argument("--model", default="draft")
    parser.add_argument("--rig", default="nuscenes")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--picture", help="where to save the last frame of each fifth")
    arguments = parser.parse_args()
    model = generator.load(arguments.model)
    scene = bridge.load(arguments.source, rig=arguments.rig, seconds=5)
    conditions, preview = bridge.project(scene, model.size), Preview(scene, model.size)
    truth = [preview.color(frame) for frame in range(scene.frames)]

    stepper, pictures = model.stepper(), []
    for part in np.array_split(np.arange(arguments.steps), 5):
        cpu, wall, errors = [], [], []
        for at in part % scene.frames:
            started = time.process_time(), time.perf_counter()
            frame = stepper.step(conditions.window(at, at + 1))
            cpu.append(time.process_time() - started[0])
            wall.append(time.perf_counter() - started[1])
            if frame:
                errors.append(np.abs(frame.images.astype(np.int16) - truth[frame.index % scene.frames]).mean())
        if frame:
            pictures.append(np.hstack(list(frame.images)))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"to step {part[-1] + 1:5}: {np.mean(cpu):.3f} s CPU and {np.mean(wall):.3f} s wall a step, "
            f"peak {peak:.0f} MiB, error {np.mean(errors):.1f}",
            flush=True,
        )
    if arguments.picture:
        imageio.imwrite(arguments.picture, np.vstack(pictures))


if __name__ == "__main__":
    main()

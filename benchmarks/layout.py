"""Time per frame of layout images on one core, beside drawing them with Pillow as the training data was drawn.

python benchmarks/layout.py Town10HD.xodr [--vehicles 50] [--rig nuscenes]
"""

import argparse
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from bridge.projection import Projector
from bridge.projection.layout import BOX_FAR_M, MAP_FAR_M, box_segments, map_segments
from bridge.projection.lines import NEAR_M, Segments
from bridge.projection.styles import STYLES, lane_sides
from bridge.scene import Boxes, Camera, MapElement, Poses, Scene, load_rig
from bridge.scene.poses import quaternion_from_euler, transform_points
from bridge.sources.opendrive import read_road_network, vector_map

SIZE, FRAMES = (448, 256), 19


def poses_on_lanes(random: np.random.Generator, lanes: list[MapElement], count: int) -> Poses:
    """Bodies at random places along the lanes, each driving on for `FRAMES` frames; frame by frame."""
    sides = [lane_sides(lane) for lane in lanes]
    lengths = np.array([np.linalg.norm(left[-1] - left[0]) for left, _ in sides])
    places, headings = [], []
    for row in random.choice(len(lanes), count, p=lengths / lengths.sum()):
        left, right = sides[row]
        start, end = (left[0] + right[-1]) / 2, (left[-1] + right[0]) / 2
        travelled = random.uniform(0, lengths[row]) + 0.8 * np.arange(FRAMES)
        places.append(start + np.outer(travelled, (end - start) / lengths[row]))
        headings.append(np.arctan2(*(end - start)[1::-1]))
    return Poses(np.stack(places, axis=1).reshape(-1, 3), quaternion_from_euler(np.tile(headings, FRAMES)))


def traffic(seed: int, elements: tuple[MapElement, ...], vehicles: int, rig: str) -> Scene:
    random, lanes = np.random.default_rng(seed), [element for element in elements if element.is_traffic_lane]
    ground, rows = poses_on_lanes(random, lanes, vehicles), FRAMES * vehicles
    names = np.tile(np.arange(vehicles).astype(str).astype(object), FRAMES)
    centers, size = Poses(ground.position + np.array([0, 0, 0.8]), ground.rotation), np.tile([4.6, 2, 1.6], (rows, 1))
    frame = np.repeat(np.arange(FRAMES), vehicles)
    boxes = Boxes(frame, names, names, np.full(rows, "car", object), centers, size, np.zeros(rows, bool))
    return Scene(10.0, np.arange(FRAMES) / 10, poses_on_lanes(random, lanes, 1), boxes, load_rig(rig), elements)


def with_pillow(
    segments: Segments, camera: Camera, camera_from_world: np.ndarray, far_m: float, pen: int
) -> np.ndarray:
    """[3, H, W]. Clipping is done in bulk and lines off the picture are skipped, so only drawing and resizing count."""
    ends = transform_points(camera_from_world, segments.ends.reshape(-1, 3)).reshape(-1, 2, 3) @ camera.intrinsics.T
    depth = ends[..., 2]
    kept = (depth.max(axis=1) >= NEAR_M) & (depth.min(axis=1) <= far_m)
    ends, depth, colors = ends[kept], depth[kept], segments.colors[kept]
    moved = depth.clip(NEAR_M, far_m) - depth
    share = np.divide(moved, depth[:, ::-1] - depth, out=np.zeros_like(moved), where=moved != 0)
    ends = ends + share[..., None] * (ends[:, ::-1] - ends)
    pixels = ends[..., :2] / ends[..., 2:]
    seen = ((pixels.max(axis=1) > -pen) & (pixels.min(axis=1) < (camera.width + pen, camera.height + pen))).all(axis=1)
    image = Image.new("RGB", (camera.width, camera.height))
    draw = ImageDraw.Draw(image)
    for line, color in zip(pixels[seen].reshape(-1, 4).tolist(), colors[seen].tolist(), strict=True):
        draw.line(line, tuple(color), pen)
    return np.asarray(image.resize(SIZE, Image.Resampling.BILINEAR)).transpose(2, 0, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("map", type=Path)
    parser.add_argument("--vehicles", type=int, default=50)
    parser.add_argument("--rig", default="nuscenes")
    parser.add_argument("--places", type=int, default=20)
    arguments = parser.parse_args()
    elements = vector_map(read_road_network(arguments.map))
    Projector(traffic(0, elements, 1, arguments.rig), SIZE).window(0, 1)
    ours, theirs, errors = [], [], []
    for seed in range(arguments.places):
        scene = traffic(seed, elements, arguments.vehicles, arguments.rig)
        projector, style = Projector(scene, SIZE), STYLES[scene.rig.style]
        window = partial(projector.window, 0, FRAMES)
        ours.append(min(timeit.repeat(window, timer=time.process_time, number=1, repeat=3)) / FRAMES)
        layout = window().layout
        layers = (box_segments(scene.boxes.at(0), style), BOX_FAR_M), (map_segments(elements, style), MAP_FAR_M)
        views = zip(scene.rig.cameras, scene.rig.cameras_from_world(scene.world_from_ego(0)), strict=True)
        start = time.process_time()
        plain = np.array(
            [[with_pillow(lines, *view, far, style.pen_px) for lines, far in layers] for view in views], int
        )
        theirs.append(time.process_time() - start)
        errors.append(np.abs(plain.reshape(layout[0].shape) - layout[0]).sum() / plain.sum())
    print(f"CPU time per frame at {arguments.places} places, prompts included (ours: best of three at each):")
    print(f"  simreal  mean {1e3 * np.mean(ours):.2f} ms, worst place {1e3 * max(ours):.2f} ms")
    print(f"  Pillow   mean {1e3 * np.mean(theirs):.1f} ms; the pictures differ by at most {max(errors):.2%}")


if __name__ == "__main__":
    main()

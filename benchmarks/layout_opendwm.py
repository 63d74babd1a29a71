"""Layout images beside OpenDWM's CARLA adapter, on one core: time per frame of six views, and how alike they are.

python benchmarks/layout_opendwm.py Town10HD.xodr Town04.xodr --peer OPENDWM [--crowded] [--picture FILE.png]

The CARLA client's offline map drives the vehicles along its lanes. OpenDWM's own functions draw them from stand-in
actors that hold the client's types, at its sensor size of 640x360, and the pictures are resized to 448x256 as its
pipeline does. No simulator, sensor or prompt is in its time; ours includes the prompts.
"""

import argparse
import sys
import time
import xml.etree.ElementTree as ElementTree
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import Mock

import carla
import cv2
import numpy as np
from generation.workers import checkout
from PIL import Image

from bridge.projection import Projector
from bridge.projection.layout import LayoutPainter
from bridge.scene import Boxes, MapElement, Poses, Scene, load_rig
from bridge.scene.rig import BODY_FROM_OPENCV, Rig
from bridge.sources.carla.axes import pose_of, pose_to_carla, poses_from_carla
from bridge.sources.opendrive import read_road_network, vector_map

SIZE, SENSOR, FRAMES = (448, 256), (640, 360), 19
HALF_CAR = (2.3, 1.0, 0.8)
PEER_RANGE_M = 80.0


@dataclass
class Actor:
    """What OpenDWM asks of a vehicle or a camera."""

    transform: carla.Transform
    attributes: dict[str, Any] = field(default_factory=lambda: {"base_type": "car"})
    type_id = "vehicle.lincoln.mkz"
    bounding_box = carla.BoundingBox(carla.Location(z=HALF_CAR[2]), carla.Vector3D(*HALF_CAR))

    def get_transform(self) -> carla.Transform:
        return self.transform

    def get_location(self) -> carla.Location:
        return self.transform.location


def import_adapter(peer: Path) -> Any:
    # Its module imports these for other purposes.
    sys.modules.update({name: Mock() for name in ("torch", "torchvision", "torchvision.transforms", "transforms3d")})
    sys.path.insert(0, str(peer / "src"))
    from dwm.datasets.carla_streaming import StreamingDataAdapter

    return StreamingDataAdapter


def drive(town: carla.Map, seed: int, vehicles: int, crowded: bool) -> list[list[carla.Transform]]:
    """[frame][vehicle], with the ego first."""
    random, places = np.random.default_rng(seed), town.generate_waypoints(2.0)
    ego = places[random.integers(len(places))]
    farthest_m = PEER_RANGE_M if crowded else np.inf
    free = [place for place in places if 6 < place.transform.location.distance(ego.transform.location) < farthest_m]
    now, frames = [ego, *(free[row] for row in random.choice(len(free), vehicles, replace=False))], []
    for _ in range(FRAMES):
        frames.append([place.transform for place in now])
        now = [(place.next(0.8) or [place])[0] for place in now]
    return frames


def as_scene(frames: list[list[carla.Transform]], elements: tuple[MapElement, ...], rig: Rig) -> Scene:
    ego = poses_from_carla([pose_of(frame[0]) for frame in frames])
    ground = poses_from_carla([pose_of(transform) for frame in frames for transform in frame[1:]])
    centers = Poses(ground.position + HALF_CAR[2] * ground.matrices()[:, :3, 2], ground.rotation)
    rows = len(ground)
    frame, number = np.divmod(np.arange(rows), rows // FRAMES)
    names, sizes = number.astype(str).astype(object), np.tile(HALF_CAR, (rows, 1)) * 2
    boxes = Boxes(frame, names, names, np.full(rows, "car", object), centers, sizes, np.zeros(rows, bool))
    return Scene(10.0, np.arange(FRAMES) / 10, ego, boxes, rig, elements)


def sensors(scene: Scene, frame: int) -> list[Actor]:
    found = []
    for camera in scene.rig.cameras:
        world_from_body = scene.world_from_ego(frame) @ camera.ego_from_camera
        world_from_body[:3, :3] = world_from_body[:3, :3] @ BODY_FROM_OPENCV.T
        pose, fov = pose_to_carla(world_from_body), 2 * np.arctan(camera.width / 2 / camera.intrinsics[0, 0])
        transform = carla.Transform(carla.Location(*pose[:3]), carla.Rotation(*pose[3:]))
        found.append(Actor(transform, {"image_size_x": SENSOR[0], "image_size_y": SENSOR[1], "fov": np.degrees(fov)}))
    return found


def peer_layout(adapter: Any, lines: dict[str, Any], vehicles: list[Actor], cameras: list[Actor]) -> np.ndarray:
    """[V, 2, H, W, 3]."""
    drawn = [(adapter.get_3dbox_image(vehicles, one, {}), adapter.get_hdmap_image(lines, one, {})) for one in cameras]
    return np.array([[image.resize(SIZE, Image.Resampling.BILINEAR) for image in pair] for pair in drawn])


def comparable_layouts(scene: Scene) -> list[np.ndarray]:
    """Our first frame as [V, 2, H, W, 3]: as it is, then with painted lines and only the boxes that OpenDWM draws."""
    pose, boxes = scene.world_from_ego(0), scene.boxes.at(0)
    cameras = (pose @ scene.rig.ego_from_cameras())[:, :3, 3]
    ground = boxes.pose.position - [0, 0, HALF_CAR[2]]
    near = [boxes[np.linalg.norm(ground - camera, axis=1) <= PEER_RANGE_M] for camera in cameras]
    usual = LayoutPainter(scene.rig, scene.map, SIZE).paint(pose, boxes)
    alike = LayoutPainter(replace(scene.rig, style="waymo"), scene.map, SIZE).paint(pose, near)
    return [layout.reshape(-1, 2, 3, *SIZE[::-1]).transpose(0, 1, 3, 4, 2) for layout in (usual, alike)]


def matched(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """Of the lit pixels in images [N, H, W]: how many have a lit one of `those` within a pixel, and how many in all."""
    near = np.array([cv2.dilate((image > 32).astype(np.uint8), np.ones((3, 3))) for image in those], bool)
    return np.array([np.sum((these > 96) & near), np.sum(these > 96)])


def likeness(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """[boxes, green, blue, red][theirs in ours, ours in theirs][matched, all]."""
    layers = [(..., 0, slice(None), slice(None), 2), *((..., 1, slice(None), slice(None), c) for c in (1, 2, 0))]
    return np.array([[matched(theirs[layer], ours[layer]), matched(ours[layer], theirs[layer])] for layer in layers])


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start, result = time.process_time(), work()
    return time.process_time() - start, result


def frame_s(scene: Scene) -> float:
    """With a new projector, so that nothing is remembered from the repeat before."""
    return timed(partial(Projector(scene, SIZE).window, 0, FRAMES))[0] / FRAMES


def compare(path: Path, adapter: Any, arguments: argparse.Namespace) -> list[np.ndarray]:
    """Prints the figures. Gives OpenDWM's last layout and our two."""
    town, rig = carla.Map(path.stem, path.read_text(encoding="utf-8")), load_rig("nuscenes")
    lines: dict[str, Any] = {kind: {} for kind in adapter.lane_types_to_extract}
    peer_s, _ = timed(lambda: adapter.extract_lines(ElementTree.fromstring(town.to_opendrive()).findall("road"), lines))
    own_s, elements = timed(lambda: vector_map(read_road_network(path)))
    maps, times, shares = [elements], [], []
    if arguments.copies > 1:
        shifts = 10_000.0 * np.arange(arguments.copies)[:, None] * [1, 0, 0]
        maps.append(tuple(replace(one, points=one.points + shift) for shift in shifts for one in elements))
    for seed in range(arguments.places):
        frames = drive(town, seed, arguments.vehicles, arguments.crowded)
        scene = as_scene(frames, elements, rig)
        ours = comparable_layouts(scene)
        draw = partial(peer_layout, adapter, lines, list(map(Actor, frames[0][1:])), sensors(scene, 0))
        repeats = [(timed(draw)[0], *(frame_s(replace(scene, map=one)) for one in maps)) for _ in range(3)]
        times.append(np.min(repeats, axis=0))
        theirs = draw()
        shares.append([likeness(layout, theirs) for layout in ours])
    peer_ms, own_ms, *enlarged_ms = 1e3 * np.mean(times, axis=0)
    print(f"{path.stem}: reading the map takes OpenDWM {peer_s:.2f} s and simreal {own_s:.2f} s")
    print(f"  a frame: OpenDWM {peer_ms:.0f} ms, simreal {own_ms:.2f} ms, {peer_ms / own_ms:.0f} times as fast")
    if enlarged_ms:
        print(f"  simreal at the same places, on {arguments.copies} copies of the town: {enlarged_ms[0]:.2f} ms")
    for title, counts in zip(("as rendered", "drawn alike"), np.sum(shares, axis=0), strict=True):
        rows = zip(("boxes", "green", "blue", "red"), counts[..., 0] / np.maximum(counts[..., 1], 1), strict=True)
        listed = ", ".join(f"{name} {there:.1%} / {back:.1%}" for name, (there, back) in rows)
        print(f"  {title}, theirs in ours / ours in theirs: {listed}", flush=True)
    return [theirs, *ours]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("maps", type=Path, nargs="+")
    parser.add_argument("--peer", type=checkout, required=True, help="a checkout of OpenDWM")
    parser.add_argument("--vehicles", type=int, default=50)
    parser.add_argument("--crowded", action="store_true", help="all within 80 m of the ego, not all over the town")
    parser.add_argument("--copies", type=int, default=1, help="also time simreal on a map of so many copies")
    parser.add_argument("--places", type=int, default=12)
    parser.add_argument("--picture", type=Path, help="for each town a row of OpenDWM's, ours, and ours drawn alike")
    arguments = parser.parse_args()
    adapter = import_adapter(arguments.peer)
    layouts = [layout for path in arguments.maps for layout in compare(path, adapter, arguments)]
    if arguments.picture:
        Image.fromarray(np.vstack([np.hstack(list(layout.max(axis=1))) for layout in layouts])).save(arguments.picture)


if __name__ == "__main__":
    main()

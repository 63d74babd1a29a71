"""Questions about one frame, whose answers a program writes from the scene's labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bridge.projection.prompts import NOUNS, PromptWriter
from bridge.scene import Scene
from bridge.scene.poses import Floats
from bridge.understanding.trajectories import FUTURE_S, PAST_S, ego_path, move_of, trajectory_question
from bridge.understanding.wording import MOVES, NONE, write_box_2d, write_box_3d
from generator.understanding.config import Task
from generator.understanding.poses import write_poses

DESCRIBE = "Describe the scene."
RANGE_M = 40.0
_LEAST_VISIBLE, _LEAST_PICTURE_SHARE = 0.5, 4e-4
_SLIVER_WIDTH = 0.1
"""Of the picture. What is mostly outside it and narrower may have no Gaussian in the view."""
_MOST_BOXES = 3


class Question(NamedTuple):
    task: Task
    category: str
    camera: str | None
    """None for all of them."""
    question: str
    answer: str


@dataclass(frozen=True, eq=False)
class _Seen:
    noun: str
    box_2d: Floats
    box_3d: Floats
    """In the ego frame."""

    @property
    def distance_m(self) -> float:
        return float(np.hypot(*self.box_3d[:2]))


def about_the_drive(scene: Scene, frame: int) -> Iterator[Question]:
    """What the scene does not know, such as a data set's weather or the path beyond its end, is not asked."""
    fields = PromptWriter(scene).fields(frame)[0]
    yield Question("rdp", "scene", None, DESCRIBE, " ".join(f"{field}." for field in fields[:3] if field))
    past, future = (ego_path(scene, frame, offsets) for offsets in (PAST_S, FUTURE_S))
    if future is not None:
        yield Question("planning", "move", None, "What should the ego do next?", MOVES[move_of(future)])
        if past is not None:
            yield Question("trajectory", "poses", None, trajectory_question(past), write_poses(future))


def about_the_views(
    scene: Scene, frame: int, labels: pa.Table, size: tuple[int, int], random: np.random.Generator
) -> Iterator[Question]:
    """`labels` are that frame's, for pictures of `size`. Of the views with nothing in them, one is asked about."""
    if "boxes" in scene.origin.absent:
        return
    seen = _seen_by_camera(scene, frame, labels, size)
    for camera, objects in seen.items():
        if objects:
            yield from _about_objects(camera, objects, random)
    if empty := [camera for camera, objects in seen.items() if not objects]:
        camera = empty[random.integers(len(empty))]
        yield _nearest(camera, NONE)
        # As often as in views that have it, so that the question does not give the answer away.
        nouns = [one.noun for objects in seen.values() for one in objects] or ["car"]
        yield from _grounding(camera, nouns[random.integers(len(nouns))], [])


def _about_objects(camera: str, objects: list[_Seen], random: np.random.Generator) -> Iterator[Question]:
    first, one = objects[0], objects[random.integers(len(objects))]
    yield _nearest(camera, f"{'An' if first.noun[0] in 'aeiou' else 'A'} {first.noun}, {first.distance_m:.0f} m away.")
    asked = f"How far is <{camera}>{write_box_2d(one.box_2d)}?"
    yield Question("rdp", "distance", camera, asked, f"{one.distance_m:.1f} m")
    yield from _grounding(camera, one.noun, [other for other in objects if other.noun == one.noun])


def _nearest(camera: str, answer: str) -> Question:
    return Question("rdp", "nearest", camera, f"What is nearest in <{camera}>?", answer)


def _grounding(camera: str, noun: str, objects: list[_Seen]) -> Iterator[Question]:
    if len(objects) <= _MOST_BOXES:
        boxes = " ".join(write_box_2d(one.box_2d) for one in objects)
        yield Question("2dvg", "each", camera, f"Find each {noun} in <{camera}>.", boxes or NONE)
    box = write_box_3d(objects[0].box_3d) if objects else NONE
    yield Question("3dvg", "nearest", camera, f"Locate the nearest {noun} in <{camera}>.", box)


def _seen_by_camera(scene: Scene, frame: int, labels: pa.Table, size: tuple[int, int]) -> dict[str, list[_Seen]]:
    """The nearest first."""
    boxes = scene.boxes.at(frame)
    poses = np.linalg.inv(scene.world_from_ego(frame)) @ boxes.pose.matrices()
    in_ego = np.column_stack([poses[:, :3, 3], boxes.size, np.arctan2(poses[:, 1, 0], poses[:, 0, 0])])
    of_track = dict(zip(boxes.track, in_ego, strict=True))
    seen: dict[str, list[_Seen]] = {camera.name: [] for camera in scene.rig.cameras}
    for row in labels.to_pylist():
        shares = np.array([row[side] for side in ("x_min", "y_min", "x_max", "y_max")]) / (size * 2)
        one = _Seen(NOUNS.get(row["category"], row["category"]), shares, of_track[row["track"]])
        large = row["visible_pixels"] >= _LEAST_PICTURE_SHARE * size[0] * size[1]
        is_sliver = row["truncation"] > _LEAST_VISIBLE and shares[2] - shares[0] < _SLIVER_WIDTH
        if large and not is_sliver and row["visible_fraction"] >= _LEAST_VISIBLE and one.distance_m <= RANGE_M:
            seen[row["camera"]].append(one)
    return {camera: sorted(objects, key=lambda one: one.distance_m) for camera, objects in seen.items()}

"""A step of the run, and the map around it, as the JSON that the page draws."""

import base64
import json
from dataclasses import asdict
from typing import Any

import cv2
import numpy as np
import shapely

from bridge.exports.mosaic import arrange
from bridge.exports.report.layers import layer_of
from bridge.loop.control import Control
from bridge.loop.episode import Step
from bridge.loop.simulator import Course
from bridge.loop.state import State
from bridge.scene import MapElement, Rig
from bridge.scene.poses import Floats

MAP_RANGE_M = 220.0
_BOX_RANGE_M, _ROUTE_AHEAD_M = 150.0, 120.0
_MOST_EVENTS, _JPEG_QUALITY, _TOLERANCE_M = 30, 88, 0.04


def news_of(step: Step, course: Course, rig: Rig, score: dict[str, Any], told: dict[str, Any]) -> bytes:
    """`told` is passed on as it is."""
    seen, ego = step.observation, step.observation.ego
    views = [
        {"name": camera.name, "aspect": camera.width / camera.height, "picture": _jpeg(seen.frames[camera.name])}
        for camera in rig.cameras
    ]
    shown = {key: score[key] for key in ("driving_score", "route_completion", "least_time_to_collision", "distance_m")}
    shown |= {"collisions": len(score["collisions"]), "events": score["events"][-_MOST_EVENTS:]}
    news = {
        "time_s": seen.time_s,
        "frame_age_s": seen.frame_age_s,
        "rows": [[views[view] for view in row] for row in arrange(rig)],
        "ego": {"position": _plan(ego.position), "heading": ego.heading, "speed": ego.speed},
        "control": asdict(step.control or Control()),
        "command": seen.command,
        "route": _plan(course.route.at(seen.route_m + np.arange(0, _ROUTE_AHEAD_M, 2.0))),
        "goal": _plan(course.route.at(course.route.goal_m)),
        "boxes": _boxes(seen.truth),
        "stop_lines": _stop_lines(seen.truth, course),
        "score": shown,
    }
    return json.dumps(news | told).encode()


class Atlas:
    """The map by layer, of which the page is given only the part around the ego."""

    def __init__(self, elements: tuple[MapElement, ...]) -> None:
        self._elements = [element for element in elements if layer_of(element) and len(element.points) > 1]
        self._tree = shapely.STRtree([shapely.LineString(element.points[:, :2]) for element in self._elements])

    def around(self, position: Floats) -> bytes:
        near = shapely.box(*(position[:2] - MAP_RANGE_M), *(position[:2] + MAP_RANGE_M))
        rows, layers = np.sort(self._tree.query(near)), dict[str, list[Any]]()
        for row, line in zip(rows, shapely.simplify(self._tree.geometries[rows], _TOLERANCE_M), strict=True):
            layers.setdefault(layer_of(self._elements[row]), []).append(_plan(shapely.get_coordinates(line)))
        return json.dumps({"centre": _plan(position), "range_m": MAP_RANGE_M, "layers": layers}).encode()


def _boxes(state: State) -> list[dict[str, Any]]:
    boxes = state.frame.boxes
    boxes = boxes[np.linalg.norm(boxes.pose.position - state.ego.position, axis=1) < _BOX_RANGE_M]
    poses = boxes.pose.matrices()
    columns = {
        "name": boxes.name.tolist(),
        "category": np.where(boxes.is_ego, "ego", boxes.category).tolist(),
        "position": _plan(boxes.pose.position),
        "heading": np.arctan2(poses[:, 1, 0], poses[:, 0, 0]).round(4).tolist(),
        "size": _plan(boxes.size),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _stop_lines(state: State, course: Course) -> list[dict[str, Any]]:
    states = dict(zip(state.frame.lights.signal, state.frame.lights.state, strict=True))
    lit = (line for line in course.stop_lines if line.signal in states)
    near = (line for line in lit if np.linalg.norm(line.ends[0] - state.ego.position) < _BOX_RANGE_M)
    return [{"ends": _plan(line.ends), "state": states[line.signal]} for line in near]


def _plan(points: Floats) -> Any:
    return points[..., :2].round(2).tolist()


def _jpeg(rgb: np.ndarray) -> str:
    _, data = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
    return "data:image/jpeg;base64," + base64.b64encode(data.tobytes()).decode()

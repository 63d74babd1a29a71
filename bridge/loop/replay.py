"""A recorded scene as a simulator: the others keep to their tracks, whatever the ego does."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bridge.loop.control import Control
from bridge.loop.route import distances_along, points_at
from bridge.loop.routing import driven_rows
from bridge.loop.simulator import course_of
from bridge.loop.state import STANDING_SPEED, State, first_state, next_state, velocities
from bridge.loop.vehicle import Vehicle, wheelbase_of
from bridge.scene import Boxes, Origin, Poses, Scene
from bridge.scene.frames import Frame, Sampler, joined
from bridge.scene.model import NO_SOURCE_FRAME
from bridge.scene.poses import Floats, compose, quaternion_from_euler, rotation_matrices
from bridge.scene.timing import TELEPORT_SPEED
from bridge.sources.opendrive import RoadNetwork
from bridge.sources.opendrive.plan_view import rotated

_UNTURNED = np.array([[1.0, 0.0, 0.0, 0.0]])


class ReplaySimulator:
    def __init__(self, scene: Scene, network: RoadNetwork | None = None) -> None:
        """`network` adds the roads beyond the scene's map, and the stop lines."""
        own = scene.boxes[scene.boxes.is_ego][:1]
        if len(own):
            offset = np.linalg.solve(scene.world_from_ego(int(own.frame[0])), np.append(own.pose.position[0], 1))
            (x, y, z, _), (length, width, height) = offset.tolist(), own.size[0].tolist()
            vehicle = Vehicle((length, width, height), (x, y, z), wheelbase_of(length))
        else:
            vehicle, name = Vehicle(), np.array([scene.origin.ego or "ego"], object)
            track = np.array(["ego"], object)
            while track[0] in scene.boxes.track:
                track = track + "_"
            category, size = np.array(["car"], object), np.array([vehicle.size])
            own = Boxes(np.zeros(1, np.int64), track, name, category, scene.ego[:1], size, np.ones(1, bool))
            scene = scene.noted("The source has no box for its ego, which was given that of a mid-size car.")
        self.course = course_of(scene, vehicle, network)
        self._own = replace(own, frame=np.zeros(1, np.int64))
        rows = driven_rows(scene)
        self._ups = rotation_matrices(scene.ego.rotation[rows])[:, :, 2]
        self._ups_along = distances_along(scene.ego.position[rows])

    @property
    def origin(self) -> Origin:
        return self.course.rehearsal.origin

    def reset(self, step_s: float) -> State:
        scene, sampler = self.course.rehearsal, Sampler(1 / step_s)
        self._frames: Iterator[Frame] = (due for row in range(scene.frames) for due in sampler.push(_frame(scene, row)))
        self._step_s, self._steps, self._along_m = step_s, 0, 0.0
        frame, speed = self._with_ego(next(self._frames), scene.ego[:1]), 0.0
        velocity = np.zeros((len(frame.boxes), 3))
        if scene.frames > 1:
            velocity = velocities(frame, self._with_ego(_frame(scene, 1), scene.ego[1:2]))
            moved = (scene.ego.position[1] - scene.ego.position[0]) @ frame.world_from_ego[:3, 0]
            speed = float(moved / scene.time_s[1])
        self._state = first_state(frame, speed if STANDING_SPEED < abs(speed) < TELEPORT_SPEED else 0.0, velocity)
        return self._state

    def step(self, control: Control) -> State | None:
        if (recorded := next(self._frames, None)) is None:
            return None
        self._steps += 1
        ego, pose = self._state.ego, self._state.frame.ego
        move = self.course.vehicle.move(ego.speed, control, self._step_s)
        if move.forward_m or move.left_m:
            position = ego.position[:2] + rotated(move.forward_m, move.left_m, ego.heading)
            pose = self._on_ground(position, ego.heading + move.turn, abs(move.forward_m))
        recorded = replace(recorded, time_s=round(self._steps * self._step_s, 9), source_frame=self._steps)
        self._state = next_state(self._state, self._with_ego(recorded, pose), move.speed)
        return self._state

    def close(self) -> None:
        pass

    def _on_ground(self, position: Floats, heading: float, moved_m: float) -> Poses:
        """The ground is the plane on which the recorded ego stood when it was nearest."""
        route = self.course.route
        self._along_m, _ = route.locate(position, self._along_m, moved_m)
        foot, (up,) = route.at(self._along_m), points_at(self._ups, self._ups_along, np.array([self._along_m]))
        z = foot[2] - (position - foot[:2]) @ up[:2] / max(up[2], 0.1)
        ahead, left = rotated(up[0], up[1], -heading)
        pitch, roll = math.atan2(ahead, up[2]), -math.atan2(left, math.hypot(ahead, up[2]))
        return Poses(np.array([[*position, z]]), quaternion_from_euler([heading], pitch, roll))

    def _with_ego(self, frame: Frame, ego: Poses) -> Frame:
        own = replace(self._own, pose=compose(ego, Poses(np.array([self.course.vehicle.centre]), _UNTURNED)))
        return replace(frame, ego=ego, boxes=joined([own, frame.boxes[~frame.boxes.is_ego]]))


def _frame(scene: Scene, row: int) -> Frame:
    boxes, lights = scene.boxes.at(row), scene.lights.at(row)
    boxes, lights = replace(boxes, frame=boxes.frame - row), replace(lights, frame=lights.frame - row)
    ego = scene.ego[row : row + 1]
    return Frame(float(scene.time_s[row]), NO_SOURCE_FRAME if row else 0, ego, boxes, lights, scene.weather_at(row))

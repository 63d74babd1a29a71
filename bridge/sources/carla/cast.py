"""Everything in a world that has a box or a light, and how one tick's poses become labels."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bridge.scene import Boxes, Lights, Poses
from bridge.scene.frames import joined
from bridge.scene.lights import LIGHT_STATES
from bridge.scene.poses import Floats, compose
from bridge.sources.carla.actors import Body, CarlaBox, Description, body_of
from bridge.sources.carla.axes import CarlaPose, poses_from_carla
from bridge.sources.carla.ground import Ground
from bridge.sources.carla.remarks import Remarks
from bridge.sources.carla.scenery import without_actors
from bridge.sources.opendrive import RoadNetwork

SCENERY_RANGE_M = 300.0
UNKNOWN_LIGHT = LIGHT_STATES.index("unknown")
"""CARLA numbers the states as `LIGHT_STATES` lists them."""
REAR_AXLE_SHARE = 0.285
"""How far the rear axle is behind the middle of a vehicle, as a share of its length. Measured on the Lincoln MKZ."""

_FARTHEST = 1e7
_STATE_NAMES = np.array(LIGHT_STATES, object)
_SCENERY_STEP_M = 20.0


class _Nearby(NamedTuple):
    """The scenery in range, which is chosen again when the ego has moved on from `place`."""

    place: list[float]
    parked: Poses
    table: Boxes
    """The actors' rows and then the scenery's."""


class Cast:
    def __init__(self, network: RoadNetwork, repairs: Remarks, notes: Remarks) -> None:
        self.bodies: dict[int, Body] = {}
        """By actor id, in the order in which `label` takes their poses."""
        self.lights: dict[int, tuple[str, CarlaPose]] = {}
        """Signal and pose by actor id, in the order in which `light_states` takes their states."""
        self.parked = Boxes.empty()
        self._ground, self._repairs, self._notes = Ground(network), repairs, notes
        self._local: Boxes | None = None
        self._lights: Lights | None = None
        self._nearby: _Nearby | None = None
        self._ego_row, self._rows, self._offsets = 0, np.empty(0, np.intp), self.parked.pose
        self._may_double: set[int] = set()
        self._reported: set[int] = set()
        self._started = False

    def add(self, actor: Description, box: CarlaBox | None) -> None:
        if body := body_of(actor, box, self._repairs):
            self.bodies[actor.id], self._local = body, None
            # A vehicle that is spawned later was not there when the scenery was listed.
            if body.category not in ("other", "pedestrian") and not (self._started and actor.is_road_user):
                self._may_double.add(actor.id)

    def add_light(self, actor_id: int, signal: str, pose: CarlaPose) -> None:
        self.lights[actor_id], self._lights = (signal, pose), None

    def remove(self, actor_id: int) -> None:
        if self.bodies.pop(actor_id, None):
            self._local = None
        if self.lights.pop(actor_id, None):
            self._lights = None
        self._reported.discard(actor_id)

    def label(self, rows: Floats, ego_id: int) -> tuple[Poses, Boxes] | None:
        """The ego's pose and all boxes, from a CARLA pose [N, 6] for each body. None if the ego's is not finite."""
        local, left_out = self._local or self._tabulate(ego_id), []
        if not np.abs(rows).max() < _FARTHEST:
            left_out = np.flatnonzero(~(np.abs(rows).max(axis=1) < _FARTHEST)).tolist()
            self._report(left_out, "An actor is left out of the ticks in which its pose was not finite")
            if self._ego_row in left_out:
                return None
            rows = rows.copy()
            rows[left_out] = _FARTHEST
        # The ego's actor comes again as the last row, where `_offsets` has its rear axle.
        actors = poses_from_carla(rows[self._rows])
        poses = compose(actors, self._offsets)
        ego, centres = poses[-1:], poses[:-1]
        if self._may_double:
            newcomers = replace(local, pose=centres)[np.array([one in self._may_double for one in self.bodies])]
            self.parked = without_actors(self.parked, newcomers, self._repairs)
            self._may_double, self._nearby = set(), None
        place = ego.position[0].tolist()
        if hidden := [row for row in self._ground.hidden(actors.position[:-1], place[2]) if row != self._ego_row]:
            self._report(hidden, "An actor is left out while it is hidden underground")
        if self._nearby is None or math.dist(place, self._nearby.place) > _SCENERY_STEP_M:
            near = self.parked[np.linalg.norm(self.parked.pose.position - place, axis=1) < SCENERY_RANGE_M]
            self._nearby = _Nearby(place, near.pose, joined([local, near]))
        boxes = replace(self._nearby.table, pose=joined([centres, self._nearby.parked]))
        self._started = True
        return ego, boxes[np.delete(np.arange(len(boxes)), left_out + hidden)] if left_out or hidden else boxes

    def light_states(self, codes: Sequence[int]) -> Lights:
        """From CARLA's number for the state of each light."""
        if self._lights is None:
            track = np.array([str(actor_id) for actor_id in self.lights], object)
            signal = np.array([signal for signal, _ in self.lights.values()], object)
            position = poses_from_carla([pose for _, pose in self.lights.values()]).position
            self._lights = Lights(np.zeros(len(track), np.int64), track, signal, track, position)
        return replace(self._lights, state=_STATE_NAMES.take(np.array(codes, np.intp), mode="clip"))

    def _tabulate(self, ego_id: int) -> Boxes:
        """The boxes in their actors' own frames."""
        bodies = self.bodies.values()
        self._local = local = Boxes(
            frame=np.zeros(len(bodies), np.int64),
            track=np.array([str(actor_id) for actor_id in self.bodies], object),
            name=np.array([body.description.name for body in bodies], object),
            category=np.array([body.category for body in bodies], object),
            pose=poses_from_carla([body.box.pose for body in bodies]),
            size=np.array([body.box.size for body in bodies], np.float64),
            is_ego=np.array(list(self.bodies)) == ego_id,
        )
        self._ego_row = list(self.bodies).index(ego_id)
        axle = ego_frame(self.bodies[ego_id].box, self.bodies[ego_id].category == "pedestrian")
        self._rows, self._offsets = np.append(np.arange(len(local)), self._ego_row), joined([local.pose, axle])
        self._nearby = None
        return local

    def _report(self, rows: list[int], sentence: str) -> None:
        ids = list(self.bodies)
        for actor_id in (ids[row] for row in rows):
            if actor_id not in self._reported:
                self._reported.add(actor_id)
                self._notes.add(sentence, f"id {actor_id}")


def ego_frame(box: CarlaBox, is_walker: bool) -> Poses:
    """The ego frame in the actor's own: on the ground under a vehicle's rear axle, or between a walker's feet."""
    (x, _, z, *_), (length, _, height) = box.pose, box.size
    origin = (x, 0.0, z - height / 2) if is_walker else (x - REAR_AXLE_SHARE * length, 0.0, 0.0)
    return Poses(np.array([origin]), np.array([[1.0, 0, 0, 0]]))

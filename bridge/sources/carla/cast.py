"""Everything in a world that has a box or a light, and how one tick's poses become labels."""

from collections.abc import Sequence
from dataclasses import replace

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
_NO_TURN = np.array([[1.0, 0, 0, 0]])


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
        self._ego_row, self._axle = 0, Poses(np.zeros((1, 3)), _NO_TURN)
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
        local = self._local or self._tabulate(ego_id)
        sound = np.abs(rows).max(axis=1) < _FARTHEST
        if not sound.all():
            self._report(~sound, "An actor is left out of the ticks in which its pose was not finite")
            if not sound[self._ego_row]:
                return None
            rows = np.where(sound[:, None], rows, 0.0)
        actors = poses_from_carla(rows)
        ego = compose(actors[self._ego_row : self._ego_row + 1], self._axle)
        boxes = replace(local, pose=compose(actors, local.pose))
        if self._may_double:
            newcomers = boxes[np.array([actor_id in self._may_double for actor_id in self.bodies]) & sound]
            self.parked, self._may_double = without_actors(self.parked, newcomers, self._repairs), set()
        hidden = self._ground.hides(actors.position, ego.position[0, 2]) & sound & ~local.is_ego
        if hidden.any():
            self._report(hidden, "An actor is left out while it is hidden underground")
        if not (shown := sound & ~hidden).all():
            boxes = boxes[shown]
        if len(self.parked):
            near = np.linalg.norm(self.parked.pose.position - ego.position, axis=1) < SCENERY_RANGE_M
            boxes = joined([boxes, self.parked[near]])
        self._started = True
        return ego, boxes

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
        self._axle = ego_frame(self.bodies[ego_id].box, self.bodies[ego_id].category == "pedestrian")
        return local

    def _report(self, rows: np.ndarray, sentence: str) -> None:
        for actor_id in np.array(list(self.bodies))[rows].tolist():
            if actor_id not in self._reported:
                self._reported.add(actor_id)
                self._notes.add(sentence, f"id {actor_id}")


def ego_frame(box: CarlaBox, is_walker: bool) -> Poses:
    """The ego frame in the actor's own: on the ground under a vehicle's rear axle, or between a walker's feet."""
    (x, _, z, *_), (length, _, height) = box.pose, box.size
    origin = (x, 0.0, z - height / 2) if is_walker else (x - REAR_AXLE_SHARE * length, 0.0, 0.0)
    return Poses(np.array([origin]), _NO_TURN)

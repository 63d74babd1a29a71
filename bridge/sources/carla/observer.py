"""One episode of a live world: who is in it, and what each snapshot shows."""

import tempfile
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bridge.scene import Rig, Weather, load_rig
from bridge.scene.frames import Frame
from bridge.sources.carla.actors import VEHICLE_TAGS, CarlaBox, Description, find_ego
from bridge.sources.carla.axes import pose_of, poses_of
from bridge.sources.carla.cameras import RGB_CAMERA, AttachedCameras
from bridge.sources.carla.cast import UNKNOWN_LIGHT, Cast
from bridge.sources.carla.connection import SimulatorError, SimulatorLostError, import_carla, simulator_calls
from bridge.sources.carla.feed import Arrival, Feed
from bridge.sources.carla.remarks import Remarks
from bridge.sources.carla.scenery import Parked, parked_boxes
from bridge.sources.carla.weather import PARAMETERS, weather_from_carla
from bridge.sources.opendrive import RoadNetwork, read_road_network
from bridge.sources.opendrive.towns import town_name
from generator.errors import InputError

WEATHER_PERIOD_S = 0.1
"""Of simulated time. Weather is not in a snapshot, and asking for it takes a round trip."""
_MOUNT_PERIOD_TICKS = 50


@dataclass(frozen=True, eq=False)
class Tick(Frame):
    """One tick of CARLA, in our axes. `time_s` is the simulator's clock and `source_frame` its frame number."""

    rig: Rig


class Observer:
    """Only reads: it never ticks, spawns or changes a setting."""

    def __init__(self, world: Any, ego: str | None, rig: Rig | None, map_file: Path | None) -> None:
        self.world, self.repairs, self.notes = world, Remarks(), Remarks()
        self.ego: Description | None = None
        self.lost: SimulatorLostError | None = None
        """Once set, the server is asked nothing more, but ticks that have arrived are still labelled."""
        self.frame = -1
        """The last one observed."""
        self.town, self.opendrive, self.network = _read_map(world, map_file)
        self.cast, self.cameras = Cast(self.network, self.repairs, self.notes), AttachedCameras(self.notes)
        self._ego_name, self._rig, self._default_rig = ego, rig, load_rig()
        self._known: set[int] = set()
        self._lights: dict[int, Any] = {}
        self._new_cameras: dict[int, tuple[Any, int]] = {}
        self._weather, self._weather_due_s = Weather(), -np.inf
        self._forecast: deque[tuple[int, Weather]] = deque()
        # What is there already is described now, so that the first ticks need not wait for it.
        self._meet(world.get_snapshot())
        self._ask_weather(-1)
        if self.lost:
            raise self.lost
        self.cast.parked = parked_boxes(_scenery(world), self.repairs)
        self.first_frame = world.get_snapshot().frame
        """Ticks after it are observed."""
        self.feed = Feed(world, self._lights)

    def observe(self, arrival: Arrival) -> Tick | None:
        """None if the ego is not in it."""
        snapshot, cast = arrival.snapshot, self.cast
        frame, time_s = snapshot.frame, snapshot.timestamp.elapsed_seconds
        if self.ego and frame > self.frame + 1 > 0:
            self.notes.add("CARLA sent no state for some ticks; frames among them are interpolated", self.frame + 1)
        self.frame, states = frame, arrival.light_states
        if self._meet(snapshot):
            self.feed.lights = self._lights
        if len(states) < len(self._lights):
            states = self.feed.light_states(frame) | states
        if time_s >= self._weather_due_s:
            self._weather_due_s = time_s + WEATHER_PERIOD_S - 1e-4
            self._ask_weather(self.feed.latest_frame)
        while self._forecast and self._forecast[0][0] <= frame:
            self._weather = self._forecast.popleft()[1]
        self.ego = self.ego or find_ego((body.description for body in cast.bodies.values()), self._ego_name, self.notes)
        if self.ego is None or self.ego.id not in cast.bodies:
            return None
        labels = cast.label(poses_of(map(snapshot.find, cast.bodies)), self.ego.id)
        if labels is None:
            return None
        while self._rig is None and self._new_cameras:
            sensor, parent_id = self._new_cameras.pop(min(self._new_cameras))
            if parent_id == self.ego.id:
                self.cameras.add(sensor, snapshot, labels[0])
        if frame % _MOUNT_PERIOD_TICKS == 0:
            self.cameras.check_mounts(snapshot, labels[0])
        lights = cast.light_states([states.get(actor_id, UNKNOWN_LIGHT) for actor_id in cast.lights])
        return Tick(time_s, frame, *labels, lights, self._weather, self._rig or self.cameras.rig or self._default_rig)

    def _meet(self, snapshot: Any) -> bool:
        """Brings the cast in line with a snapshot, which alone tells who is alive. Returns whether it changed."""
        if len(snapshot) == len(self._known) and all(map(snapshot.has_actor, self._known)):
            return False
        present = {state.id for state in snapshot}
        gone, new = self._known - present, present - self._known
        self._known = present
        self._lights = {actor_id: light for actor_id, light in self._lights.items() if actor_id not in gone}
        for actor_id in gone:
            self.cast.remove(actor_id)
            self._new_cameras.pop(actor_id, None)
        try:
            with simulator_calls("describing its actors"):
                for actor in self.world.get_actors(sorted(new)) if new and not self.lost else ():
                    self._describe(actor, snapshot)
                    new.remove(actor.id)
        except SimulatorLostError as error:
            self.lost = error
        for actor_id in sorted(new):
            self.notes.add("An actor was gone before CARLA could describe it, and is left out", f"id {actor_id}")
        return True

    def _describe(self, actor: Any, snapshot: Any) -> None:
        description = Description(actor.id, actor.type_id, actor.attributes, tuple(actor.semantic_tags))
        if description.has_box:
            self.cast.add(description, CarlaBox.of(actor.bounding_box))
        elif description.is_light:
            self._lights[actor.id] = actor
            self.cast.add_light(actor.id, actor.get_opendrive_id(), pose_of(snapshot.find(actor.id).get_transform()))
        elif actor.type_id == RGB_CAMERA and (parent := actor.parent):
            self._new_cameras[actor.id] = actor, parent.id

    def _ask_weather(self, frame: int) -> None:
        """The answer holds from `frame`, the world's latest, which a reader that lags has yet to reach."""
        if self.lost or (self._forecast and self._forecast[-1][0] == frame):
            return
        try:
            with simulator_calls("reporting its weather"):
                theirs = self.world.get_weather()
        except SimulatorLostError as error:
            self.lost = error
        except SimulatorError as error:
            self.notes.add(f"{error}; the scene keeps the last weather known, or a clear day")
        else:
            self._forecast.append((frame, weather_from_carla({name: getattr(theirs, name) for name in PARAMETERS})))


def _read_map(world: Any, map_file: Path | None) -> tuple[str, bytes, RoadNetwork]:
    """The town's name, the OpenDRIVE file's content, and its roads."""
    if map_file is not None:
        network = read_road_network(map_file)
        return map_file.stem, map_file.read_bytes(), network
    theirs = world.get_map()
    town, content = town_name(theirs.name), theirs.to_opendrive().encode()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "map.xodr")
        file.write_bytes(content)
        try:
            return town, content, read_road_network(file)
        except InputError as error:
            raise InputError(
                f"{error.cause}; give another with --map", f"the OpenDRIVE of {town}", error.place
            ) from None


def _scenery(world: Any) -> list[Parked]:
    labels = import_carla().CityObjectLabel.values
    return [
        (item.id, category, CarlaBox.of(item.bounding_box))
        for tag, category in VEHICLE_TAGS.items()
        for item in world.get_environment_objects(labels[tag])
    ]

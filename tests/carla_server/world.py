"""The simulated world: scripted motion, and vehicles that are given controls."""

import math
import struct

from tests.carla_server.geometry import attached
from tests.carla_server.motion import drive
from tests.carla_server.script import CLEAR_NOON, NO_BOX, SEDAN, Actor

FIRST_FRAME, FIRST_TIME_S = 5000, 321.5

_LEVEL = (0, 0, 0)
_CAMERA = {"image_size_x": 800, "image_size_y": 600, "fov": 90.0}
BLUEPRINTS = {
    "vehicle.lincoln.mkz_2020": ({"base_type": "car"}, ((0.1, 0, 0.74), (2.446, 0.918, 0.745), _LEVEL)),
    "vehicle.audi.a2": ({"base_type": "car"}, ((0, 0, 0.78), (1.853, 0.894, 0.775), _LEVEL)),
    "vehicle.tesla.model3": ({"base_type": "car"}, SEDAN),
    "vehicle.carlamotors.european_hgv": ({"base_type": "truck"}, ((0, 0, 1.73), (3.97, 1.445, 1.73), _LEVEL)),
    "vehicle.gazelle.omafiets": ({"base_type": "bicycle"}, ((0, 0, 0.89), (0.92, 0.33, 0.89), _LEVEL)),
    "walker.pedestrian.0001": ({}, (_LEVEL, (0.188, 0.188, 0.93), _LEVEL)),
    "static.prop.streetbarrier": ({}, ((0, 0, 0.535), (0.605, 0.185, 0.535), _LEVEL)),
    "sensor.camera.rgb": (_CAMERA, NO_BOX),
}
"""Attributes and box."""


class RefusalError(Exception):
    """Reaches the client as a RuntimeError."""


class World:
    def __init__(self, script):
        self.script, self.town, self.episode = script, script.town, 7
        self.tick, self.time_s, self.lights_frozen = 0, FIRST_TIME_S, False
        self.weather = script.weather.get(0, CLEAR_NOON)
        self.settings = self.default_settings(script.synchronous, script.step_s)
        self.actors = {one.id: one for one in script.actors if one.born == 0}
        self._unborn = sorted((one for one in script.actors if one.born), key=lambda one: -one.born)
        self._last_id = max((one.id for one in script.actors), default=0) + 1000

    def default_settings(self, synchronous=False, step_s=None):
        step = [True, step_s] if step_s else [False]
        return [synchronous, self.script.no_rendering, step, True, 0.01, 10, 0.0, True, 3000.0, 2000.0, True]

    @property
    def frame(self):
        return FIRST_FRAME + self.tick

    def pose_of(self, one):
        parent = self.actors.get(one.parent)
        return attached(self.pose_of(parent), one.pose) if parent else one.pose

    def step(self):
        """Returns the step's length, which is single precision, as in the simulator."""
        fixed, variable = self.settings[2], self.script.variable_steps_s
        step_s = fixed[1] if fixed[0] else variable[self.tick % len(variable)]
        (step_s,) = struct.unpack("f", struct.pack("f", step_s))
        self.tick, self.time_s = self.tick + 1, self.time_s + step_s
        self.weather = self.script.weather.get(self.tick, self.weather)
        for one in list(self.actors.values()):
            if one.control and one.physics:
                drive(one, step_s, self.actors.values() if self.script.solid else ())
            moved = [value + rate * step_s for value, rate in zip(one.pose, one.rates, strict=True)]
            one.pose = one.jumps.get(self.tick, moved)
            if not self.lights_frozen:
                one.light_state = one.light_states[self.tick % len(one.light_states)]
            if one.dies == self.tick:
                del self.actors[one.id]
        while self._unborn and self._unborn[-1].born == self.tick:
            one = self._unborn.pop()
            self.actors[one.id] = one
        return step_s

    def spawn(self, type_id, attributes, pose, parent=0):
        solid = ("vehicle.", "walker.")
        others = [one for one in self.actors.values() if one.type_id.startswith(solid)]
        if type_id.startswith(solid) and any(math.dist(one.pose[:3], pose[:3]) < 2 for one in others):
            raise RefusalError("Spawn failed because of collision at spawn position")
        self._last_id += 1
        box = BLUEPRINTS[type_id][1]
        one = self.actors[self._last_id] = Actor(
            self._last_id, type_id, pose, attributes=attributes, box=box, parent=parent
        )
        return one

    def find(self, actor_id):
        if actor_id not in self.actors:
            raise RefusalError(f"actor {actor_id} not found")
        return self.actors[actor_id]

    def load(self, town, reset_settings):
        if town not in self.script.towns:
            raise RefusalError("map not found")
        self.town, self.episode = town, self.episode + 1
        self.actors = {one.id: one for one in self.actors.values() if one.type_id == "traffic.traffic_light"}
        if reset_settings:
            self.settings = self.default_settings()

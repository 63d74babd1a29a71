"""A scenario as a simulator: the player runs the storyboard, whose triggers see the ego that the agent drives."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from bridge.loading import load
from bridge.loop.control import Control
from bridge.loop.routing import driven_path
from bridge.loop.simulator import course_of
from bridge.loop.state import State, first_state, next_state
from bridge.loop.vehicle import Vehicle, wheelbase_of
from bridge.scene import Boxes, Lights, Origin, Poses, Weather
from bridge.scene.frames import Frame
from bridge.scene.poses import compose, quaternion_from_euler
from bridge.sources.opendrive.plan_view import rotated
from bridge.sources.openscenario import Player, world
from bridge.sources.openscenario.bodies import body_node
from bridge.sources.openscenario.document import read_document
from bridge.sources.openscenario.places import Place, shifted
from bridge.sources.openscenario.signals import light_state
from bridge.sources.openscenario.variations import only_case

_STEERING_RANGE = (0.3, 1.25)


class ScenarioSimulator:
    def __init__(self, path: Path, **options: Any) -> None:
        """`options` are those of `bridge.load`."""
        rehearsal = load(path, **options)
        if len(driven_path(rehearsal)) == 1:
            # The file leaves its ego to a driver; the lane follower takes any route that the file assigns.
            followed: dict[str, Any] = {**options, "ego_driver": "follow"}
            rehearsal = load(path, **followed)
        self._case, self._options = only_case(path, options.get("parameters")), options
        self._files = rehearsal.origin.files
        self._weather = lru_cache(maxsize=1)(self._edited_weather)
        self._start(world.STEP_S)
        network = self.player.world.network
        self._feet = {signal.id: network.roads[signal.road].point(signal.s, signal.t) for signal in network.signals}
        vehicle = _vehicle_of(self.hero, self._case.scenario, self._case.parameters)
        course = course_of(replace(rehearsal, origin=Origin(ego=self.hero.name)), vehicle, network)
        self.course = replace(course, towed=frozenset(trailer.name for trailer in self.hero.train()[1:]))

    @property
    def origin(self) -> Origin:
        played = self.player.world
        notes = (*played.notes, *self.course.rehearsal.origin.notes)
        return Origin(self._files, self.hero.name, (*played.network.repairs, *played.repairs), notes)

    def reset(self, step_s: float) -> State:
        self._step_s, self._steps, self._parts = step_s, 0, math.ceil(step_s / world.STEP_S - 1e-9)
        self._start(step_s / self._parts)
        frame, states = self._frame(), [self.player.world.entities[name].state for name in self._shown()]
        velocity = np.array([(*rotated(state.speed, 0.0, state.place.heading), 0.0) for state in states])
        self._state = first_state(frame, self.hero.state.speed, velocity)
        return self._state

    def step(self, control: Control) -> State | None:
        self._control = control
        if not all(self._play() for _ in range(self._parts)):
            return None
        self._steps += 1
        self._state = next_state(self._state, self._frame(), self.hero.state.speed)
        return self._state

    def close(self) -> None:
        pass

    def _play(self) -> bool:
        """One step of the player; False if the run ends instead."""
        went_on = self.player.step()
        if went_on and not self.hero.present:
            self.player.world.note(f"The scenario deleted the ego {self.hero.name}, and the run ends there.")
        return went_on and self.hero.present

    def _start(self, step_s: float) -> None:
        map_file, ego = self._options.get("map"), self._options.get("ego")
        self.player = Player(
            self._case.scenario,
            map_file=map_file and Path(map_file).expanduser(),
            step_s=step_s,
            parameters=self._case.parameters,
            ego=ego,
        )
        self.hero, self._control = self.player.placed_ego(ego), Control()
        self.player.take_over(self.hero, self._drive)
        notes = self.player.world.notes
        for note in [note for note in notes if "--ego-driver" in note]:
            del notes[note]

    def _drive(self, state: world.State, seconds: float) -> tuple[Place, float]:
        place, move = state.place, self.course.vehicle.move(state.speed, self._control, seconds)
        # The entity's reference point need not be its rear axle, and then swings round it.
        axle_x = self.hero.body.rear_axle_x
        swing_x, swing_y = rotated(axle_x, 0.0, move.turn)
        dx, dy = rotated(move.forward_m + axle_x - swing_x, move.left_m - swing_y, place.heading)
        if not (dx or dy):
            return place, move.speed
        return shifted(self.player.world.network, place, dx, dy, place.heading + move.turn), move.speed

    def _shown(self) -> list[str]:
        return [entity.name for entity in self.player.states() if entity.visible or entity is self.hero]

    def _frame(self) -> Frame:
        played, names = self.player.world, np.array(self._shown(), object)
        entities = [played.entities[name] for name in names]
        places = np.array([entity.state.place[:6] for entity in (*entities, self.hero)])
        offsets = np.array([*(entity.body.centre for entity in entities), (self.hero.body.rear_axle_x, 0.0, 0.0)])
        bodies = Poses(places[:, :3], quaternion_from_euler(*places[:, 3:].T))
        poses = compose(bodies, Poses(offsets, np.tile([1.0, 0, 0, 0], (len(places), 1))))
        categories = np.array([entity.body.category for entity in entities], object)
        sizes = np.array([entity.body.size for entity in entities])
        zeros = np.zeros(len(names), np.int64)
        boxes = Boxes(zeros, names, names, categories, poses[:-1], sizes, names == self.hero.name)
        time_s, weather = round(self._steps * self._step_s, 9), self._weather(played.weather[-1][1])
        return Frame(time_s, self._steps, poses[-1:], boxes, self._lights(), weather)

    def _lights(self) -> Lights:
        texts = {signal: text for signal, text in self.player.world.signals.states.items() if signal in self._feet}
        ids, states = np.array(list(texts), object), np.array([light_state(text) for text in texts.values()], object)
        feet = np.array([self._feet[signal] for signal in texts]).reshape(-1, 3)
        return Lights(np.zeros(len(ids), np.int64), ids, ids, states, feet)

    def _edited_weather(self, weather: Weather) -> Weather:
        return weather if self._options.get("weather") is None else weather.edited(self._options["weather"])


def _vehicle_of(hero: world.Entity, scenario: Path, parameters: Mapping[str, str] | None) -> Vehicle:
    """Files often give limits that no car has, such as 200 m/s², so those of an ordinary car cap them."""
    body, car = hero.body, Vehicle()
    centre = (body.centre[0] - body.rear_axle_x, *body.centre[1:])
    wheelbase_m, steering = 0.0, 0.0
    for entity in read_document(scenario, parameters).children("Entities/ScenarioObject"):
        if entity.text("name") == hero.name and (axle := body_node(entity).find("Axles/FrontAxle")):
            wheelbase_m = axle.number("positionX", 0.0) - body.lead_m - body.rear_axle_x
            steering = axle.number("maxSteering", 0.0)
    return Vehicle(
        body.size,
        centre,
        wheelbase_of(body.size[0], wheelbase_m),
        steering if _STEERING_RANGE[0] <= steering <= _STEERING_RANGE[1] else car.max_steering,
        min(body.max_acceleration, car.max_acceleration),
        min(body.max_deceleration, car.max_deceleration),
        min(body.max_speed, car.max_speed),
    )

"""A scenario in CARLA: its physics moves the ego, and the story, whose triggers see that ego, moves the rest."""

import atexit
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bridge.loop.carla import ego
from bridge.loop.control import Control
from bridge.loop.scenario import ScenarioSimulator
from bridge.loop.state import State, first_state, next_state
from bridge.scene import Origin
from bridge.scene.frames import Frame, joined
from bridge.sources.carla.connection import HOST, PORT, TIMEOUT_S, connect, simulator_calls
from bridge.sources.carla.hook import Hook
from bridge.sources.carla.owner import LONGEST_STEP_S, Owner
from bridge.sources.carla.playback import load_world
from bridge.sources.carla.signals import held_signals, signals_as_interrupts
from bridge.sources.carla.stage import Stage
from bridge.sources.opendrive.plan_view import rotated
from bridge.sources.openscenario import world
from bridge.sources.openscenario.places import place_in_world
from generator.errors import InputError

TOUCH_M = 0.05
"""CARLA's bodies stop each other, so their boxes may never overlap."""


class CarlaSimulator(ScenarioSimulator):
    """The world is ours from `reset` until `close`, an error or Python's exit, each of which puts it back."""

    def __init__(
        self, path: Path, *, host: str = HOST, port: int = PORT, timeout: float = TIMEOUT_S, **options: Any
    ) -> None:
        """Loads the scenario's town. `options` are those of `bridge.load`."""
        super().__init__(path, **options)
        if (map_file := self.player.world.network.file) is None:
            raise InputError("has no road network for CARLA to load; give one with --map", path)
        if not self.hero.body.is_vehicle or self.hero.trailer:
            cause = f"CARLA's physics drives only a vehicle with no trailer, which the ego {self.hero.name!r} is not"
            raise InputError(f"{cause}; use --sim builtin", path)
        self._client, self._timeout_s, self._held = connect(host, port, timeout), timeout, ExitStack()
        self._loaded = load_world(self._client, map_file, timeout)
        self._hook: Hook | None = None
        self._signals = ExitStack()
        self._signals.enter_context(signals_as_interrupts())
        with self._guarded():
            self._open(LONGEST_STEP_S)
            vehicle = ego.vehicle_of(self._actor, self._stage.boxes[self.hero])
        self.close()
        self.course = replace(self.course, vehicle=vehicle, touch_m=TOUCH_M, server=(host, port))

    @property
    def origin(self) -> Origin:
        story, notes = super().origin, [self._loaded, *self._stage.notes.sentences()]
        if self._hook is None:
            return replace(story, notes=(*story.notes, *notes))
        seen, observer, network = self._hook.origin, self._hook.observer, self.player.world.network
        if network.file and observer.network.roads.keys() != network.roads.keys():
            notes.append(f"CARLA's {observer.town} has other roads than {network.file.name}.")
        repairs = tuple(dict.fromkeys((*story.repairs, *seen.repairs)))
        return replace(story, notes=(*story.notes, *notes, *seen.notes), repairs=repairs)

    def reset(self, step_s: float) -> State:
        self.close()
        scripted, tick_s = super().reset(step_s), self.player.world.step_s
        self._signals.enter_context(signals_as_interrupts())
        with self._guarded():
            self._open(tick_s)
            self._owner.tick()
            self._stage.released.add(self.hero)
            ego.settle(self._owner, self._actor, tick_s)
            hook = Hook(self._client, ego=str(self._actor.id), rig=self.course.rehearsal.rig, timeout_s=self._timeout_s)
            self._hook = self._held.enter_context(hook)
            frame = self._tick()
            ego.launch(self._actor, speed := self.hero.state.speed)
        self.hero.put(self._place_in(frame))
        known = dict(zip(scripted.frame.boxes.track, scripted.velocity, strict=True))
        velocity = np.array([known.get(track, np.zeros(3)) for track in frame.boxes.track])
        self._state = first_state(self._labelled(frame), speed, velocity)
        return self._state

    def step(self, control: Control) -> State | None:
        self._control = control
        with self._guarded():
            for _ in range(self._parts):
                # The others must be placed before the tick, so the story steps with a forecast of the ego.
                before = self.hero.state
                if not self._play():
                    return None
                ego.give(self._actor, control)
                self._stage.show(self.player.states())
                frame = self._tick()
                self._correct(before, frame)
        self._steps += 1
        self._state = next_state(self._state, self._labelled(frame), self.hero.state.speed)
        return self._state

    def close(self) -> None:
        self._release(None)

    def _release(self, error: BaseException | None) -> None:
        """The owner is told of the error, so as not to wait for a simulator that is gone."""
        with self._signals, held_signals():
            self._held.__exit__(type(error) if error else None, error, None)

    def _open(self, tick_s: float) -> None:
        self._client.set_timeout(self._timeout_s)
        atexit.register(self.close)
        self._held.callback(atexit.unregister, self.close)
        self._owner = self._held.enter_context(Owner(self._client, tick_s))
        with simulator_calls("resetting its traffic lights"):
            self._owner.world.reset_all_traffic_lights()
        self._stage = Stage(self._owner, self.player, tick_s, self._case.parameters)
        self._stage.show(self.player.states())
        self._actor = self._stage.actors[self.hero][0]

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """A signal waits for the block's end, so that no actor is spawned without being listed for removal."""
        try:
            with held_signals() as stopped:
                yield
            if stopped():
                raise KeyboardInterrupt
        except BaseException as error:
            self._release(error)
            raise

    def _tick(self) -> Frame:
        """With the entities' names as their tracks, since CARLA's ids differ from run to run."""
        assert self._hook is not None
        tick = self._hook.read(self._owner.tick())
        names = {str(actor.id): entity.name for entity, (actor, _) in self._stage.actors.items()}
        track = np.array([names.get(track, track) for track in tick.boxes.track], object)
        return replace(tick, boxes=replace(tick.boxes, track=track))

    def _labelled(self, tick: Frame) -> Frame:
        """The scenario's weather says more than CARLA's can, and it may set signals for which CARLA has no light."""
        scripted, known = self._lights(), set(tick.lights.signal)
        lights = joined([tick.lights, scripted[np.array([one not in known for one in scripted.signal], bool)]])
        time_s, weather = round(self._steps * self._step_s, 9), self._weather(self.player.world.weather[-1][1])
        return Frame(time_s, tick.source_frame, tick.ego, tick.boxes, lights, weather)

    def _place_in(self, frame: Frame) -> world.Place:
        """Of the entity whose box has its centre where the actor's is."""
        pose, (x, y, _) = frame.world_from_ego, frame.boxes.pose.position[frame.boxes.is_ego.argmax()].tolist()
        heading, was = math.atan2(pose[1, 0], pose[0, 0]), self.hero.state.place
        dx, dy = rotated(*self.hero.body.centre[:2], heading)
        return place_in_world(self.player.world.network, x - dx, y - dy, float(pose[2, 3]), heading, was.spot)

    def _correct(self, before: world.State, frame: Frame) -> None:
        """Replaces the forecast, before any trigger has seen it."""
        speed, seconds = ego.speed_of(self._actor), self.player.world.step_s
        gone_m, acceleration = (before.speed + speed) / 2 * seconds, (speed - before.speed) / seconds
        odometer_m, forward_m = before.odometer_m + abs(gone_m), before.forward_m + gone_m
        self.hero.state = world.State(self._place_in(frame), speed, acceleration, odometer_m, forward_m)

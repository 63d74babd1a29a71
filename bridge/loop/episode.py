"""The lock-step loop: state, conditions, frames, an answer, a control, the next state."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

import generator
from bridge.loop.control import Control, Trajectory, as_action
from bridge.loop.observation import Briefing, Observation
from bridge.loop.pictures import PREVIEW, Imager, ModelImager, Picture, PreviewImager
from bridge.loop.rates import steps_per_frame
from bridge.loop.scoring import Event, Scorer
from bridge.loop.simulator import Course, Simulator
from bridge.loop.state import State
from bridge.loop.tracking import track
from bridge.scene import Rig
from bridge.scene.model import MAX_FRAMES
from bridge.scene.timing import DEFAULT_FPS, check_timing, frame_count
from bridge.sources.openscenario.recording import OPEN_ENDED_S

if TYPE_CHECKING:
    from bridge.points import World
    from generator.sampling.video import Generator

SOURCE_ENDED, TIME_UP, COLLIDED = "the source ended", "the time was up", "the ego collided"


@dataclass(frozen=True, eq=False)
class Step:
    """What `reset` or `step` brought about."""

    observation: Observation
    """The same as before if the source or the time ended instead."""
    control: Control | None = None
    """What the ego was given; None after `reset`."""
    is_frame: bool = False
    """Whether the observation's state is a new frame of the scene."""
    picture: Picture | None = None
    """One that was finished in this step."""
    events: tuple[Event, ...] = ()
    ending: str | None = None
    """Why there is no further step."""


Observer = Callable[["Episode", Step], None]
"""Called after `reset` and after each step. It may call `Episode.end`."""


def briefing_for(course: Course, fps: float, seed: int, config: Path | None = None) -> Briefing:
    scene, file = course.rehearsal, course.network.file if course.network else None
    return Briefing(
        course.route, course.vehicle, scene.map, course.stop_lines, file, scene.rig, fps, seed, config, course.server
    )


def is_preview(model: object) -> bool:
    return isinstance(model, str) and model.lower() == PREVIEW


class Episode:
    """Nothing moves between calls, so a slow model or agent changes the wall time and never the result."""

    imager: Imager

    def __init__(
        self,
        simulator: Simulator,
        model: "str | Path | Generator" = "auto",
        *,
        rig: Rig | None = None,
        fps: float = DEFAULT_FPS,
        control_hz: float | None = None,
        seconds: float | None = None,
        prompt: str | None = None,
        stop_on_collision: bool = False,
        observers: Iterable[Observer] = (),
    ) -> None:
        """`model` is `preview`, what `generator.load` takes, or what it gives. The simulator stays the caller's."""
        check_timing(fps, seconds)
        self._steps_per_frame = steps_per_frame(fps, control_hz)
        self.fps, self.control_hz = fps, fps * self._steps_per_frame
        self.simulator, self.course = simulator, simulator.course.stepped_at(self.control_hz)
        self.rig, self.observers = rig or self.course.rehearsal.rig, list(observers)
        # As with `render`, only a source that may never end is cut.
        seconds = seconds or max(OPEN_ENDED_S, float(self.course.rehearsal.time_s[-1]) + 1 / fps)
        self._most_steps = min(frame_count(seconds, self.control_hz), MAX_FRAMES * self._steps_per_frame)
        self.model = generator.load(model) if isinstance(model, str | Path) and not is_preview(model) else model
        self.world: World | None = None
        """What the source recorded, if the model takes points."""
        if not isinstance(self.model, str | Path) and self.model.config.denoiser.takes_points:
            from bridge.points.conditions import world_for

            recorded = self.course.recorded() if self.course.recorded else self.course.rehearsal
            self.world = world_for(self.model.config, recorded)
        self._prompt, self._stop_on_collision = prompt, stop_on_collision
        self.ending: str | None = "it has not been reset"
        self.was_clipped, self.imaging_s = False, 0.0

    def reset(self, seed: int = 0) -> Step:
        """Starts a run. The seed is the model's; the simulators have no chance in them."""
        like = replace(self.course.rehearsal, rig=self.rig, fps=self.fps, captures=None)
        if isinstance(self.model, str | Path):
            self.imager = PreviewImager(like)
        else:
            self.imager = ModelImager(self.model, like, seed, self._prompt, self.world)
        self._scorer, self._steps, self.ending = Scorer(self.course), 0, None
        self.was_clipped, self.imaging_s = False, 0.0
        return self._arrive(self.simulator.reset(1 / self.control_hz), None)

    def step(self, answer: Any) -> Step:
        """Drives one step by a `Control` or a `Trajectory`. Raises AgentError, having done nothing, for a bad one."""
        if self.ending is not None:
            raise RuntimeError(f"the episode cannot go on, since {self.ending}; call reset")
        action, before = as_action(answer), self._observation
        wanted = track(action, before.ego.speed, self.course.vehicle) if isinstance(action, Trajectory) else action
        control = wanted.clipped()
        self.was_clipped |= control != wanted
        has_time = self._steps + 1 < self._most_steps
        if (state := self.simulator.step(control) if has_time else None) is None:
            self.end(SOURCE_ENDED if has_time else TIME_UP)
            return self._told(Step(before, control))
        self._steps += 1
        return self._arrive(state, control)

    def end(self, reason: str) -> None:
        """Ends the run where it is. The first reason stands."""
        self.ending = self.ending or reason

    def drain(self) -> Iterator[Picture]:
        """Ends the run, and gives the pictures that a lagging model still owes."""
        self.end("it was drained")
        return self.imager.drain()

    def score(self) -> dict[str, Any]:
        """The content of `score.json`, for the run so far."""
        return {"ending": self.ending, **self._scorer.report()}

    def _arrive(self, state: State, control: Control | None) -> Step:
        events = self._scorer.update(state)
        if self._stop_on_collision and any(event["kind"] == "collision" for event in events):
            self.end(COLLIDED)
        is_frame, picture = self._steps % self._steps_per_frame == 0, None
        if is_frame:
            start = perf_counter()
            picture = self.imager.step(state.frame)
            self.imaging_s += perf_counter() - start
        (index, views), route_m = self.imager.newest, self._scorer.progress.along_m
        self._observation = Observation(
            step=self._steps,
            frames={camera.name: view for camera, view in zip(self.rig.cameras, views, strict=True)},
            frame_index=index,
            frame_age_s=round((self._steps - index * self._steps_per_frame) / self.control_hz, 9),
            route_m=route_m,
            command=self.course.route.command_at(route_m),
            truth=state,
        )
        return self._told(Step(self._observation, control, is_frame, picture, events))

    def _told(self, step: Step) -> Step:
        for observer in self.observers:
            observer(self, replace(step, ending=self.ending))
        return replace(step, ending=self.ending)

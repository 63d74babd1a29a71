"""The closed loop as a Gymnasium environment. Importing this module registers it."""

import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from bridge.exports.mosaic import Mosaic
from bridge.loop.control import Control
from bridge.loop.episode import COLLIDED, Episode
from bridge.loop.observation import Observation
from bridge.loop.opening import open_simulator
from bridge.loop.route import Command
from bridge.projection.projector import DEFAULT_SIZE
from bridge.scene import Scene
from bridge.scene.timing import DEFAULT_FPS, TELEPORT_SPEED
from generator.errors import InputError

if TYPE_CHECKING:
    from generator.sampling.video import Generator

ENV_ID = "simreal/Drive-v0"
COMMANDS: tuple[Command, ...] = get_args(Command)
ROUTE_AHEAD_M = np.arange(5.0, 51.0, 5.0)
PENALTIES = {"collision": 50.0, "off_road": 50.0, "off_route": 50.0, "red_light": 20.0}
"""In metres of progress."""
_ENDINGS = {
    "collision": COLLIDED,
    "off_road": "the ego left the road",
    "off_route": "the ego left the route",
    "route_completed": "the route was completed",
}
_FARTHEST_M, _OLDEST_S = 200.0, 3600.0

Seen = dict[str, Any]


class DriveEnv(gymnasium.Env[Seen, NDArray[np.float32]]):
    """An action is the wheel (-1 left to 1 right) and one pedal (-1 full brake to 1 full throttle).

    The reward is the metres of route newly covered, less `PENALTIES`. An episode terminates for one of `_ENDINGS`, and
    is truncated when the source or the time ends.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": DEFAULT_FPS}  # noqa: RUF012 (Gymnasium's form)

    def __init__(
        self,
        source: str | Path | Scene = "cut_in",
        model: "str | Path | Generator" = "auto",
        *,
        render_mode: str | None = None,
        fps: float = DEFAULT_FPS,
        control_hz: float | None = None,
        seconds: float | None = None,
        prompt: str | None = None,
        **options: Any,
    ) -> None:
        """The arguments are those of `bridge.drive`."""
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise InputError(f"must be rgb_array or None, not {render_mode!r}", place="render_mode")
        cut = {} if seconds is None or isinstance(source, Scene) else {"seconds": seconds}
        simulator = open_simulator(source, **options, **cut)
        self.episode = episode = Episode(
            simulator, model, fps=fps, control_hz=control_hz, seconds=seconds, prompt=prompt
        )
        width, height = DEFAULT_SIZE if isinstance(episode.model, str | Path) else episode.model.size
        self.render_mode, self.metadata = render_mode, self.metadata | {"render_fps": episode.control_hz}
        self.action_space = spaces.Box(-1, 1, (2,), np.float32)
        self.observation_space = spaces.Dict(
            {
                "frames": spaces.Box(0, 255, (len(episode.rig.cameras), height, width, 3), np.uint8),
                "frame_age_s": spaces.Box(0, _OLDEST_S, (1,), np.float32),
                "speed": spaces.Box(-TELEPORT_SPEED, TELEPORT_SPEED, (1,), np.float32),
                "route": spaces.Box(-_FARTHEST_M, _FARTHEST_M, (len(ROUTE_AHEAD_M), 2), np.float32),
                "command": spaces.Discrete(len(COMMANDS)),
            }
        )
        self._mosaic, self._best_m = Mosaic(episode.rig, (width, height), ""), 0.0
        self.seen: Observation | None = None
        """The latest observation in the loop's own form, with the true state."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Seen, dict[str, Any]]:
        """The seed is the model's, as with `--seed`. With none, the next is drawn from the last one given."""
        super().reset(seed=seed)
        if options:
            raise InputError(f"there are none, so {next(iter(options))!r} cannot be given", place="reset's options")
        step = self.episode.reset(int(self.np_random.integers(2**63)) if seed is None else seed)
        self.seen, self._best_m = step.observation, step.observation.route_m
        return self._arrays(step.observation), {"time_s": 0.0, "events": copy.deepcopy(step.events)}

    def step(self, action: NDArray[np.float32]) -> tuple[Seen, float, bool, bool, dict[str, Any]]:
        if np.shape(action) != (2,) or not np.isfinite(action).all():
            raise InputError(f"must be two finite numbers, the wheel and the pedal, not {action!r}", place="the action")
        steer, pedal = map(float, action)
        step = self.episode.step(Control(throttle=max(pedal, 0.0), steer=steer, brake=max(-pedal, 0.0)))
        self.seen = seen = step.observation
        kinds, was_m = [event["kind"] for event in step.events], self._best_m
        self._best_m = max(was_m, min(seen.route_m, self.episode.course.route.goal_m))
        reward = self._best_m - was_m - sum(PENALTIES.get(kind, 0.0) for kind in kinds)
        if ending := next((text for kind, text in _ENDINGS.items() if kind in kinds), None):
            self.episode.end(ending)
        info: dict[str, Any] = {"time_s": seen.time_s, "events": copy.deepcopy(step.events)}
        if self.episode.ending:
            info["score"] = self.episode.score()
        return self._arrays(seen), reward, ending is not None, ending is None and step.ending is not None, info

    def render(self) -> Any:
        """The surround view [H, W, 3], RGB."""
        if self.render_mode is None or self.seen is None:
            return None
        return self._mosaic.compose(np.stack(list(self.seen.frames.values()))).copy()

    def close(self) -> None:
        self.episode.end("it was closed")
        self.episode.simulator.close()

    def _arrays(self, seen: Observation) -> Seen:
        ahead = seen.ego.from_world(self.episode.course.route.at(seen.route_m + ROUTE_AHEAD_M))[:, :2]
        return {
            "frames": np.stack(list(seen.frames.values())),
            "frame_age_s": np.array([seen.frame_age_s], np.float32),
            "speed": np.array([seen.ego.speed], np.float32).clip(-TELEPORT_SPEED, TELEPORT_SPEED),
            "route": ahead.astype(np.float32).clip(-_FARTHEST_M, _FARTHEST_M),
            "command": np.int64(COMMANDS.index(seen.command)),
        }


gymnasium.register(ENV_ID, entry_point=f"{__name__}:DriveEnv")

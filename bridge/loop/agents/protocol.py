"""The plain Python agent, and the one form in which the loop meets every kind."""

import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bridge.loop.control import Action, AgentError, as_action
from bridge.loop.observation import Briefing, Observation
from bridge.scene import Rig, load_rig
from bridge.scene.rig import RigConfig
from generator.config import validate
from generator.errors import InputError

_OUR_FOLDERS = [Path(__file__).parents[1] / name for name in ("", "agents", "leaderboard")]
_LEADERBOARD_BASE = "autonomous_agent.py"


@dataclass(frozen=True)
class Needs:
    """What an agent asks of the run; None leaves it to the options."""

    rig: Rig | None = None
    control_hz: float | None = None
    warnings: tuple[str, ...] = ()
    """For the user and `run.json`."""


class Host:
    """Calls an agent, checks its answers, and turns whatever it raises into an AgentError.

    An agent is a function of an `Observation`, or any object or module with `act(observation)`. It may also have
    `reset(briefing)` and `close()`, and the attributes `rig` and `control_hz`, which are read after `reset`.
    An adapter for another kind of agent passes its warnings on as `simreal_warnings`.
    """

    def __init__(self, agent: Any) -> None:
        self._agent = guarded(agent) if isinstance(agent, type) else agent
        self._act = getattr(self._agent, "act", self._agent)
        if not callable(self._act):
            raise InputError("must be a file, a function, or an object with act(observation)", place="agent")

    def reset(self, briefing: Briefing) -> Needs:
        if hasattr(self._agent, "reset"):
            guarded(self._agent.reset, briefing)
        rig, rate = (guarded(getattr, self._agent, name, None) for name in ("rig", "control_hz"))
        if rate is not None and not isinstance(rate, int | float):
            raise InputError(f"must be a number, not {rate!r}", place="the agent's control_hz")
        return Needs(_as_rig(rig), rate, tuple(getattr(self._agent, "simreal_warnings", ())))

    def act(self, observation: Observation) -> Action:
        return guarded(lambda: as_action(self._act(observation)))

    def close(self) -> None:
        if hasattr(self._agent, "close"):
            guarded(self._agent.close)


def guarded(call: Callable[..., Any], *arguments: Any) -> Any:
    """Runs the agent's code. An InputError passes, so that an agent can refuse a run."""
    try:
        return call(*arguments)
    except (InputError, AgentError):
        raise
    except BaseException as error:  # sys.exit() in an agent ends its run, and nothing more.
        raise AgentError(f"it raised {described(error)}") from error


def described(error: BaseException) -> str:
    """One line, with the deepest place that lies beside the agent's own file."""
    places = traceback.extract_tb(error.__traceback__)
    own = [place for place in places if Path(place.filename).parent not in _OUR_FOLDERS]
    own = [p for p in own if not p.filename.startswith("<") and Path(p.filename).name != _LEADERBOARD_BASE]
    own = [place for place in own if Path(place.filename).parent == Path(own[0].filename).parent]
    text = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}".removesuffix(": ")[:500]
    return f"{text} ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else text


def _as_rig(rig: Any) -> Rig | None:
    """From a name, a file, a rig file's content or its list of cameras."""
    if rig is None or isinstance(rig, Rig):
        return rig
    if isinstance(rig, str | Path):
        return load_rig(rig)
    config = validate(RigConfig, {"cameras": list(rig)} if isinstance(rig, Sequence) else rig, "the agent's rig")
    return Rig(tuple(camera.build() for camera in config.cameras), config.style)

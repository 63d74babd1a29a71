"""An agent behind a time limit."""

import copy
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from threading import TIMEOUT_MAX, Thread
from time import perf_counter
from typing import Any, Self

from bridge.loop.agents.files import find_agent
from bridge.loop.agents.process import AgentProcess
from bridge.loop.agents.protocol import Host, Needs
from bridge.loop.control import Action, AgentError
from bridge.loop.observation import Briefing, Observation
from generator.errors import check_time_limit

AGENT_TIMEOUT_S = 60.0
_SETUP_FACTOR = 5
"""Loading and `reset` may take this many times the limit, since they load weights."""
_START_S = 60.0
"""For Python itself to start in the agent's process."""


def check_timeout(timeout_s: float) -> None:
    check_time_limit(timeout_s, "--agent-timeout")


class Pilot:
    """A context manager. Every call returns in time, or raises AgentError.

    A file runs in its own process. An object runs on a thread of this one, which is left behind if it hangs; that
    fails only for native code that hangs while it holds Python's interpreter lock.
    """

    def __init__(self, agent: Any, timeout_s: float = AGENT_TIMEOUT_S) -> None:
        """`agent` is a file, an example's name, or what `Host` takes."""
        check_timeout(timeout_s)
        self.file = find_agent(agent) if isinstance(agent, str | Path) else None
        self.files: list[Path] = [self.file] if self.file else []
        """With the modules that it has imported from its folder, once it is closed."""
        self.busy_s = 0.0
        self._agent, self._timeout_s, self._is_waiting = agent, timeout_s, False
        self._process: AgentProcess | None = None
        self._work: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()

    def __enter__(self) -> Self:
        Thread(target=self._serve, name="simreal-agent", daemon=True).start()
        self._process = AgentProcess(self.file) if self.file else None
        return self

    def __exit__(self, *_: object) -> None:
        self._work.put(None)
        if self._process:
            self._process.stop(gently=not self._is_waiting)

    def load(self, seed: int) -> None:
        if self._process:
            self._within(_START_S, partial(self._process.call, "ping"))
            self._call("load", self.file, seed, factor=_SETUP_FACTOR)
        else:
            self._host = self._within(_SETUP_FACTOR * self._timeout_s, partial(Host, self._agent))

    def reset(self, briefing: Briefing) -> Needs:
        return self._call("reset", briefing, factor=_SETUP_FACTOR)

    def act(self, observation: Observation) -> Action:
        start = perf_counter()
        try:
            return self._call("act", observation)
        finally:
            self.busy_s += perf_counter() - start

    def close(self) -> None:
        """Lets the agent tidy up, unless it hangs."""
        if not self._is_waiting:
            self.files = self._call("files") if self._process else []
            self._call("close")

    def _call(self, name: str, *arguments: Any, factor: int = 1) -> Any:
        if self._process:
            return self._within(factor * self._timeout_s, partial(self._process.call, name, *arguments))
        # A copy, so that nothing that the agent does to it reaches the run.
        return self._within(factor * self._timeout_s, partial(getattr(self._host, name), *copy.deepcopy(arguments)))

    def _within(self, seconds: float, call: Callable[[], Any]) -> Any:
        future: Future[Any] = Future()
        self._is_waiting = True
        self._work.put((future, call))
        if not wait([future], min(seconds, TIMEOUT_MAX)).done:
            raise AgentError(f"it timed out, giving no answer within {seconds:g} s (--agent-timeout)")
        self._is_waiting = False
        return future.result()

    def _serve(self) -> None:
        # Not an executor's thread, which Python would wait for at its exit.
        while work := self._work.get():
            future, call = work
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(error)

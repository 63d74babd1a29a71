"""The observer that feeds the page, and holds a run to real time."""

import logging
import sys
import time
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

from bridge.loop.episode import Episode, Step
from bridge.loop.live.board import Board
from bridge.loop.live.keyboard import Keyboard
from bridge.loop.live.news import Atlas, news_of
from bridge.loop.live.server import LiveServer

ENDED_BY_USER = "it was ended from the live view"
PAGE_WAIT_S = 30.0
"""How long an agent's run waits for the page to be opened."""
_FAREWELL_S = 2.0

log = logging.getLogger("simreal")


class LiveView:
    """An observer of one run, and a context manager that serves the page at `url`."""

    def __init__(self, title: str, *, by_keyboard: bool, port: int = 0) -> None:
        self._board, self._title, self._port = Board(), title, port
        self.keyboard = Keyboard(self._board) if by_keyboard else None
        """The agent to drive with, if the page drives."""
        self._latest: tuple[Episode, Step] | None = None

    def __enter__(self) -> Self:
        self._server = LiveServer(self._board, self._port)
        self.url = self._server.url
        # Not logged, since a caller who shows no log needs it too.
        print(f"Live view: {self.url}", file=sys.stderr, flush=True)
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        board = self._board
        try:
            if self._latest and board.taken:
                self._post("stored" if error_type is None else "lost")
                board.wait(lambda: board.taken == board.posted, _FAREWELL_S)
        finally:
            self._server.stop()

    def __call__(self, episode: Episode, step: Step) -> None:
        board, self._latest = self._board, (episode, step)
        if step.control is None:
            self._atlas = cache(partial(Atlas, episode.course.rehearsal.map))
        atlas, position = self._atlas, step.observation.ego.position
        board.surroundings = lambda: atlas().around(position)
        self._post(status := self._status(episode))
        if step.control is None:
            self._await_page()
            self._due = time.monotonic()
        # A step that was late is not made up for, since the car would then seem to leap.
        self._due = max(self._due + 1 / episode.control_hz, time.monotonic())
        while episode.ending is None:
            if board.wants_end:
                episode.end(ENDED_BY_USER)
            if status != (status := self._status(episode)):
                self._post(status)
            if status == "running" and time.monotonic() >= self._due:
                break
            if status == "running":
                time.sleep(max(self._due - time.monotonic(), 0))
            elif status != "ended":
                board.wait(lambda: board.wants_end or self._status(episode) == "running")
                self._due = time.monotonic()

    def _await_page(self) -> None:
        board = self._board
        if self.keyboard:
            log.info("Open the live view and press an arrow key to start; Esc ends the run and stores it.")
        elif not board.taken:
            log.info(f"The run starts when the live view is opened, or in {PAGE_WAIT_S:g} s.")
            board.wait(lambda: board.taken > 0, PAGE_WAIT_S)

    def _status(self, episode: Episode) -> str:
        if episode.ending is not None:
            return "ended"
        if self.keyboard and not self._board.was_pressed:
            return "ready"
        if self._board.is_paused:
            return "paused"
        return "away" if self.keyboard and not self._board.is_attended else "running"

    def _post(self, status: str) -> None:
        assert self._latest is not None
        episode, step = self._latest
        model = episode.model if isinstance(episode.model, str | Path) else episode.model.config.name
        told: dict[str, Any] = {"title": self._title, "model": str(model), "by_keyboard": self.keyboard is not None}
        told |= {"status": status, "ending": episode.ending}
        self._board.post(partial(news_of, step, episode.course, episode.rig, episode.score(), told))

"""What the run and the page's requests share, across their threads."""

import threading
import time
from collections.abc import Callable, Iterable
from functools import cache

KEYS = frozenset({"up", "down", "left", "right", "hand_brake", "reverse"})
SILENCE_S = 1.5
"""A page that has the keyboard reports several times a second. After this long, it is taken to be gone."""
_TICK_S = 0.1


class Board:
    def __init__(self) -> None:
        self.is_paused = self.wants_end = self.was_pressed = False
        self.posted = self.taken = 0
        """The number of the latest news, and of the latest that a page has been sent."""
        self.surroundings: Callable[[], bytes] = lambda: b"null"
        """The map around the ego, as JSON."""
        self._news: Callable[[], bytes] = lambda: b"null"
        self._held, self._tapped, self._heard_at = frozenset[str](), frozenset[str](), -SILENCE_S
        self._changed = threading.Condition()

    def post(self, news: Callable[[], bytes]) -> None:
        """`news` is called only if a page asks for it, and then once."""
        with self._changed:
            self._news, self.posted = cache(news), self.posted + 1
            self._changed.notify_all()

    def news_after(self, number: int, wait_s: float) -> tuple[int, bytes] | None:
        with self._changed:
            if not self._changed.wait_for(lambda: self.posted > number, wait_s):
                return None
            latest, news = self.posted, self._news
        return latest, news()

    def sent(self, number: int) -> None:
        with self._changed:
            self.taken = max(self.taken, number)
            self._changed.notify_all()

    def press(self, keys: Iterable[str], order: str | None) -> None:
        """`keys` are all that are down now. An order is `pause`, which also resumes, or `end`."""
        with self._changed:
            held, self._heard_at = frozenset(keys), time.monotonic()
            self._held, self._tapped = held, self._tapped | (held - self._held)
            self.was_pressed |= bool(held)
            self.is_paused ^= order == "pause"
            self.wants_end |= order == "end"
            self._changed.notify_all()

    def take_keys(self) -> frozenset[str]:
        """Those that are down, and those that were tapped between two steps."""
        with self._changed:
            keys, self._tapped = self._held | self._tapped, frozenset()
            return keys

    @property
    def is_attended(self) -> bool:
        return time.monotonic() - self._heard_at < SILENCE_S

    def wait(self, until: Callable[[], bool], most_s: float = _TICK_S) -> None:
        with self._changed:
            self._changed.wait_for(until, most_s)

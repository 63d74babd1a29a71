"""Keeps the folders of the user's machine out of a page that will be passed on."""

import os
import re
from functools import lru_cache
from typing import Any

_MOST_LETTERS = 300
_UNTOLD_SETTINGS = ("host", "port", "tm_port", "timeout", "model", "seed")
"""The user's network, and what the pages show elsewhere."""
_ROOT = re.compile(r"""(?<![^\s'"`(\[{=,;:+])(?:(?:file://)?/(?=[^\s/])|[A-Za-z]:[\\/]+|\\\\(?=\w)|~/)""")
_PLAIN_FOLDER = re.compile(r"""[^\s/\\'"<>]+[/\\]+""")
_ANY_FOLDER = re.compile(r"[^/\\\n]{1,255}[/\\]+")


def file_name(path: str) -> str:
    """The last part of a path of any system."""
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]


class Privacy:
    """Cuts each absolute path in a text down to its file's name.

    A folder with a space in its name is told from the words after a path by being on this machine, or in `paths`.
    """

    def __init__(self, *paths: str) -> None:
        self._known = {path[: found.end()] for path in set(paths) for found in re.finditer(r"[/\\]", path)}
        self._is_folder = lru_cache(maxsize=None)(os.path.isdir)

    def text(self, text: str) -> str:
        kept, done = [], 0
        while root := _ROOT.search(text, done):
            kept.append(text[done : root.start()])
            done = self._name_begins(text, root.start(), root.end())
            if done == root.end():
                kept.append(root[0])
        return "".join(kept) + text[done:]

    def value(self, value: Any) -> str:
        """A setting in a line."""
        if isinstance(value, dict):
            shown = ", ".join(f"{key}={self.value(item)}" for key, item in value.items())
        else:
            shown = f"{value:.12g}" if isinstance(value, float) else str(value)
            shown = file_name(shown) if _ROOT.match(shown) and "+" not in shown else self.text(shown)
        return shown if len(shown) <= _MOST_LETTERS else shown[:_MOST_LETTERS] + "…"

    def settings(self, settings: dict[str, Any]) -> list[tuple[str, str]]:
        given = {key: value for key, value in settings.items() if value not in (None, {}, [], ())}
        return [(key, self.value(value)) for key, value in given.items() if key not in _UNTOLD_SETTINGS]

    def _name_begins(self, text: str, start: int, at: int) -> int:
        """A path that ends in a folder keeps that folder's name."""
        before = at
        while folder := _ANY_FOLDER.match(text, at):
            path = text[start : folder.end()]
            if not (_PLAIN_FOLDER.match(text, at) or path in self._known or self._is_folder(path)):
                break
            before, at = at, folder.end()
        return at if text[at : at + 1].strip() else before

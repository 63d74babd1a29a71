"""One HTML file from the markup, styles and scripts in `page/`, and the data that they show."""

import base64
import hashlib
import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from bridge.exports.report.names import OPENING, is_foreign
from generator.errors import InputError
from generator.files import atomic_file

_POLICY = (
    "default-src 'none'; base-uri 'none'; form-action 'none'; script-src {}; style-src {}; img-src {}; media-src {}"
)
_PIECE_BYTES = 3 << 20
"""Of an embedded file. A browser's strings have a limit."""


@dataclass(frozen=True)
class Document:
    """Names of files in `page/`. The scripts share one scope, and run in this order."""

    markup: str
    styles: Sequence[str]
    scripts: Sequence[str]

    def write(self, target: Path, data: dict[str, Any], embedded: Mapping[str, Path] | None = None) -> Path:
        """With `embedded`, even if it is empty, the page may load no other file; it finds those by their keys."""
        check_replaceable(target)
        style, script = _joined(self.styles), '"use strict";\n' + _joined(self.scripts)
        beside = "'self' file: " if embedded is None else ""
        policy = _POLICY.format(_digest(script), _digest(style), beside + "data:", beside + "blob:")
        head = [
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            '<title>simreal</title>\n<link rel="icon" href="data:,">',
            f"<style>{style}</style>",
            _joined(["header.html", self.markup]),
            "<noscript>This page needs JavaScript.</noscript>",
            # With no "<" in it, no text of the user's can end the element or open a comment.
            '<script type="application/json" id="data">' + _json(data).replace("<", "\\u003c") + "</script>\n",
        ]
        try:
            with atomic_file(target) as staged, staged.open("wb") as page:
                page.write(OPENING + "\n".join(head).encode())
                for key, file in (embedded or {}).items():
                    opening = f'<script type="application/octet-stream" data-file="{key}">'.encode()
                    with file.open("rb") as stream:
                        while piece := stream.read(_PIECE_BYTES):
                            page.write(opening + base64.b64encode(piece) + b"</script>\n")
                page.write(f"<script>{script}</script>\n</html>\n".encode())
        except (PermissionError, FileNotFoundError, NotADirectoryError) as error:
            raise InputError(f"cannot be written: {error.strerror}", target) from error
        return target


def check_replaceable(page: Path) -> None:
    if is_foreign(page):
        raise InputError("was not written by simreal, so it is kept; move it, or give --export a new file", page)


def packed(values: ArrayLike, kind: DTypeLike, scale: float = 1.0) -> dict[str, Any]:
    """Numbers as `unpack` in `page/data.js` reads them: flat, and for a whole `kind` in steps of 1 / `scale`."""
    stored, numbers = np.dtype(kind).newbyteorder("<"), np.asarray(values).ravel()
    if stored.kind != "f" and numbers.dtype.kind == "f":
        limits = np.iinfo(stored.name)
        numbers = np.rint(np.nan_to_num(numbers) * scale).clip(limits.min, limits.max)
    # All the first bytes, then all the second: the high ones change little, and so compress well.
    planes = numbers.astype(stored).view(np.uint8).reshape(-1, stored.itemsize).T
    text = base64.b64encode(zlib.compress(planes.tobytes(), 1)).decode()
    return {"$packed": text, "type": f"{stored.name.capitalize()}Array", "scale": scale}


def _json(data: dict[str, Any]) -> str:
    return json.dumps(data, separators=(",", ":"), allow_nan=False)


def _joined(names: Sequence[str]) -> str:
    folder = files("bridge.exports.report") / "page"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names)


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"

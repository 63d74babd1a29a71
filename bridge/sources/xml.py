"""Safe XML loading, and typed attributes whose errors name the file and the line."""

import hashlib
import re
from collections.abc import Callable, Collection
from functools import lru_cache
from pathlib import Path
from typing import Self, TypeVar

from lxml import etree

from generator.errors import InputError

MAX_XML_BYTES = 512 << 20
MAX_MAGNITUDE = 1e12
"""Of any number. Files write 1e10 for "no limit"; beyond this, products of a few numbers stop being meaningful."""

_LATE_DECLARATION = re.compile(rb"(?:\xef\xbb\xbf)?(\s+)(<\?xml\s[^>]*>)")
_WIDE_IN_NAME_ONLY = re.compile(rb"""(?:\xef\xbb\xbf)?<\?xml\s[^>]*encoding\s*=\s*["']utf-16""", re.IGNORECASE)

Element = etree._Element
T = TypeVar("T")


class Node:
    """One element of a file. An attribute with no `default` is required."""

    def __init__(self, element: Element, file: Path) -> None:
        self.element, self.file = element, file
        self.tag: str = element.tag

    @property
    def line(self) -> int:
        return self.element.sourceline  # type: ignore[return-value]

    def error(self, cause: str) -> InputError:
        return InputError(cause, self.file, self.line)

    def children(self, path: str = "*") -> list[Self]:
        """The elements at a path of tags, such as `lanes/laneSection`."""
        tag, _, rest = path.partition("/")
        found = [self._wrap(element) for element in self.element.iterchildren(tag)]
        return [node for child in found for node in child.children(rest)] if rest else found

    def find(self, path: str) -> Self | None:
        """The element at `path`, of which there may be one at most."""
        found = self.children(path)
        if len(found) > 1:
            raise found[1].error(f"<{self.tag}> takes one element here, but <{found[1].tag}> follows <{found[0].tag}>")
        return found[0] if found else None

    def child(self, path: str = "*") -> Self:
        """The one element at `path`."""
        found = self.find(path)
        if found is None:
            raise self.error(f"<{self.tag}> is empty" if path == "*" else f"<{self.tag}> has no <{path}>")
        return found

    def has(self, name: str) -> bool:
        return self.element.get(name) is not None

    def text(self, name: str, default: str | None = None) -> str:
        value = self.element.get(name, default)
        if value is None:
            raise self.error(f"<{self.tag}> has no attribute {name!r}")
        return value

    def number(
        self, name: str, default: float | None = None, *, least: float = -MAX_MAGNITUDE, most: float = MAX_MAGNITUDE
    ) -> float:
        if default is not None and not self.has(name):
            return default
        text = self.text(name)
        try:
            value = float(text)
        except ValueError:
            raise self._bad(name, "a number") from None
        if not least <= value <= most:
            raise self._bad(name, f"a number from {least:g} to {most:g}")
        return value

    def integer(self, name: str, default: int | None = None, *, least: float = -MAX_MAGNITUDE) -> int:
        value = self.number(name, default, least=least)
        if value != int(value):
            raise self._bad(name, "a whole number")
        return int(value)

    def choice(self, name: str, options: Collection[str], default: str | None = None) -> str:
        value = self.text(name, default)
        if value not in options:
            raise self._bad(name, "one of the supported values: " + ", ".join(options))
        return value

    def flag(self, name: str, default: bool | None = None) -> bool:
        fallback = None if default is None else str(default).lower()
        return self.choice(name, ("true", "false", "1", "0"), fallback) in ("true", "1")

    def _bad(self, name: str, wanted: str) -> InputError:
        return self.error(f'<{self.tag}> {name}="{self.text(name)[:60]}" is not {wanted}')

    def _wrap(self, element: Element) -> Self:
        return type(self)(element, self.file)


def _read_bytes(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise InputError("is not a file" if path.exists() else "no such file", path)
        if path.stat().st_size > MAX_XML_BYTES:
            raise InputError(f"larger than the limit of {MAX_XML_BYTES >> 20} MiB for an XML file", path)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from error


def cached_by_content(read: Callable[[Path], T], most_files: int) -> Callable[[Path], T]:
    """`read`, with its latest results kept. Times of change are too coarse to go by, so the bytes are hashed."""
    remembered = lru_cache(most_files)(lambda path, digest: read(path))
    return lambda path: remembered(path, hashlib.sha256(_read_bytes(path)).digest())


def _parse(path: Path) -> Element:
    data = _read_bytes(path)
    if late := _LATE_DECLARATION.match(data):
        # As left by a template or a paste. The blank lines stay, so that line numbers do.
        data = late[2] + late[1] + data[late.end() :]
    # .NET declares UTF-16 for any string, whatever that is later saved as.
    encoding = "utf-8" if _WIDE_IN_NAME_ONLY.match(data) else None
    parser = etree.XMLParser(
        encoding=encoding, resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
    )
    try:
        return etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        cause = "not valid XML: " + re.sub(r"\.?\s*, line \d+, (column \d+)$", r", at \1", error.msg)
        if data.startswith(b"version https://git-lfs"):
            cause = "is a Git LFS pointer, not the file; run `git lfs pull`"
        elif "amplification" in cause:
            cause = "uses XML entities, which are refused"
        elif "Invalid bytes" in cause:
            cause = "is not in the encoding that it declares; save it as UTF-8"
        raise InputError(cause, path, error.lineno) from error


def read_xml(path: Path, root_tag: str) -> Node:
    """The root of a file. Nothing but that file is opened, and entity declarations are refused."""
    root = _parse(path)
    dtd = root.getroottree().docinfo.internalDTD
    if dtd is not None and dtd.entities():  # type: ignore[attr-defined]
        raise InputError(
            "the DOCTYPE above this line declares XML entities, which are refused", path, Node(root, path).line
        )
    if root.tag.startswith("{"):
        for element in root.iter("*"):
            element.tag = etree.QName(element).localname
    node = Node(root, path)
    if node.tag != root_tag:
        raise node.error(f"the root element is <{node.tag}>, not <{root_tag}>")
    return node

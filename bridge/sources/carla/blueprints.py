"""The table of blueprint classes and sizes."""

from functools import cache
from typing import NamedTuple

from pydantic import PositiveFloat

from bridge.scene.boxes import Category
from generator.config import Config, find_config, read_config

Size = tuple[PositiveFloat, PositiveFloat, PositiveFloat]
"""Length, width and height in metres."""


class _Table(Config):
    typical: dict[Category, Size]
    blueprints: dict[Category, dict[str, Size]]


class Blueprint(NamedTuple):
    category: Category
    size: Size


def _key(type_id: str) -> str:
    """CARLA 0.9.12 renamed `mkz2017` to `mkz_2017`, and others likewise."""
    return type_id.replace("_", "").lower()


@cache
def _table() -> tuple[dict[str, Blueprint], dict[Category, Size]]:
    table = read_config(_Table, find_config("carla", "blueprints"))
    groups = table.blueprints.items()
    return {_key(name): Blueprint(kind, size) for kind, sizes in groups for name, size in sizes.items()}, table.typical


def find_blueprint(type_id: str) -> Blueprint | None:
    known = _table()[0].get(_key(type_id))
    if known is None and type_id.startswith("walker."):
        return Blueprint("pedestrian", _table()[1]["pedestrian"])
    return known


def typical_size(category: Category) -> Size | None:
    return _table()[1].get(category)

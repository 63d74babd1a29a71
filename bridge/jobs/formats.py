"""What `convert --to` can write."""

from enum import StrEnum


class Format(StrEnum):
    SCENE = "scene"
    CONDITIONS = "conditions"
    PREVIEW = "preview"

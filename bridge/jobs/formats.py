"""What `convert --to` can write."""

from enum import StrEnum


class Format(StrEnum):
    SCENE = "scene"
    CONDITIONS = "conditions"
    PREVIEW = "preview"
    NUSCENES = "nuscenes"
    CLIPGT = "clipgt"
    OPENDWM = "opendwm"
    RERUN = "rerun"


EXPORTS = (Format.CONDITIONS, Format.NUSCENES, Format.CLIPGT, Format.OPENDWM, Format.RERUN)
"""Each is written to the entry of an output folder that has its name, by `write` of `bridge.exports.<name>`."""
WITH_PICTURES = (Format.NUSCENES, Format.OPENDWM, Format.RERUN)
WITH_FRAMES = (*WITH_PICTURES, Format.CONDITIONS)
"""Those that can leave a frame out."""

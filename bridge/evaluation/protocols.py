"""The published ways to measure FID and FVD."""

from dataclasses import dataclass

SIZE = (448, 256)
"""Real and generated pictures are both brought to this size before a backbone sees them."""
VIDEO_FRAMES = 16


@dataclass(frozen=True)
class Protocol:
    clips: int
    """One from the start of each scene."""
    frames: int
    """Generated and scored, after the references."""
    images: int | None
    """How many of those pictures are sampled for the image score; None for all."""
    references: int = 3
    video_frames: int = VIDEO_FRAMES
    """The first generated frames of each view make one video."""


PROTOCOLS = {"paper": Protocol(150, 16, 10_000), "reference": Protocol(480, 32, None)}

"""The options of `reconstruct`."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from generator.config import Config

MAX_PIXELS = 1 << 30
"""Of all pictures together, which are held in memory at 10 bytes a pixel."""
_Side = Annotated[int, Field(ge=16, le=2048)]


@dataclass(frozen=True)
class Budget:
    """What a kind of device is given unless the options say otherwise."""

    size: tuple[int, int]
    frames: int
    steps_a_picture: int
    steps: int


BUDGETS = {"cpu": Budget((448, 256), 12, 50, 1500), "cuda": Budget((896, 512), 100, 300, 30_000)}


class Options(Config):
    size: tuple[_Side, _Side] | None
    steps: int | None = Field(ge=0, le=10_000_000)
    max_frames: int | None = Field(ge=1)
    hold_out: bool
    min_psnr: float = Field(ge=0)
    seed: int
    device: str
    progress: bool

    @property
    def budget(self) -> Budget:
        return BUDGETS[self.device.partition(":")[0]]

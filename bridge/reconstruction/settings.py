"""The options of `reconstruct`."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from generator.config import Config

_Side = Annotated[int, Field(ge=16, le=4096)]


@dataclass(frozen=True)
class Budget:
    """What a kind of device is given unless the options say otherwise."""

    size: tuple[int, int]
    frames: int
    steps_a_picture: int
    steps: int


BUDGETS = {"cpu": Budget((448, 256), 12, 60, 1500), "cuda": Budget((896, 512), 100, 300, 30_000)}


class Options(Config):
    size: tuple[_Side, _Side] | None
    steps: int | None = Field(ge=0, le=10_000_000)
    max_frames: int | None = Field(ge=1)
    hold_out: bool
    min_psnr: float = Field(ge=0)
    seed: int

"""What a reconstruction's folder holds."""

from typing import Literal

from pydantic import BaseModel

from bridge.scene.rig import Pixels
from generator.gaussians.settings import LanguageConfig

GAUSSIANS_FILE, PLY_FILE = "gaussians.safetensors", "gaussians.ply"
AUTOENCODER_FILE, COMPARISONS_FOLDER, QUERIES_FOLDER = "autoencoder.safetensors", "comparisons", "queries"

Use = Literal["fitted", "held_out", "blurred"]


class PictureScore(BaseModel):
    frame: int
    camera: str
    use: Use
    psnr_db: float | None = None
    depth_error: float | None = None
    """The median of the depth's error over the measured depth."""


class Header(BaseModel):
    format_version: Literal[1] = 1
    source: str
    """`lidar`, `depth` or `model_depth`."""
    size: tuple[Pixels, Pixels]
    """Of the pictures that were fitted."""
    steps: int
    gaussians: int
    origin: tuple[float, ...]
    tracks: tuple[str, ...]
    """Of the objects that carry Gaussians, in the order of their numbers."""
    psnr_db: float
    """The mean over the fitted pictures."""
    held_out_psnr_db: float | None
    language: LanguageConfig | None
    pictures: list[PictureScore]

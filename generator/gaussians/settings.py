"""The settings of a language field."""

from typing import Annotated

from pydantic import Field

from generator.config import Config


class LanguageConfig(Config):
    model: str = Field(default="google/siglip-base-patch16-224", min_length=1)
    """A SigLIP model's name on the Hugging Face hub, or its folder."""
    tiles: tuple[Annotated[int, Field(ge=1, le=16)], ...] = Field(default=(2, 4), min_length=1, max_length=8)
    """How many of the model's pictures lie along a picture's longer side, for each scale at which it is looked at."""
    regions: int = Field(default=32, ge=2, le=128)
    """Across a picture."""
    frames: int = Field(default=3, ge=1, le=1000)
    """The most whose pictures are looked at."""
    autoencoder_steps: int = Field(default=4000, ge=1, le=1_000_000)
    background: tuple[str, ...] = Field(
        default=("object", "things", "stuff", "texture", "road", "building", "tree", "sky"),
        min_length=2,
        max_length=256,
    )
    """A query scores by how much better it fits than these words."""

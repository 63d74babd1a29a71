"""A training recipe: the YAML file that `simreal train` takes."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from generator.config import Config, find_config, read_config
from generator.draft.config import PartsConfig
from generator.model.config import LATENT_STRIDE
from generator.settings import ModelConfig
from generator.training.step import Probability, StepConfig

DENOISER_FILE, PARTS_FILE = "denoiser.safetensors", "parts.safetensors"


class DataConfig(Config):
    source: Literal["previews"]
    """Shaded previews of randomised scenes."""
    rigs: dict[str, PositiveFloat] = Field(min_length=1)
    """Rig names or files, each with its weight."""
    disturbed_share: Probability = 0.0
    """How often a rig's cameras are turned, raised and zoomed at random."""
    pool_batches: PositiveInt = 32
    """Batches that are made at a time."""
    passes: PositiveInt = 3
    """Times that each pool is used, with fresh noise, before the next is made."""


class Schedule(Config):
    """The learning rate rises, holds, and falls to zero in a straight line."""

    steps: PositiveInt
    learning_rate: PositiveFloat
    warmup_steps: NonNegativeInt = 100
    decay_share: Probability = 0.4
    weight_decay: float = Field(0.02, ge=0)

    def rate_at(self, step: int) -> float:
        rising = (step + 1) / (self.warmup_steps + 1)
        falling = (1 - step / self.steps) / self.decay_share if self.decay_share else 1.0
        return self.learning_rate * min(1.0, rising, falling)


class AutoencoderTraining(Config):
    schedule: Schedule
    batch: PositiveInt
    crop: int = Field(64, ge=2 * LATENT_STRIDE, multiple_of=LATENT_STRIDE)
    latent_noise: float = Field(0.15, ge=0)
    """Added before decoding, so that the decoder forgives the denoiser's errors."""
    box_weight: PositiveFloat = 1.0
    """How many times the loss counts where boxes are small enough for their lines to merge."""
    decoder_only: bool = False
    """Keeps the latents as they are, so that the denoiser need not be trained again."""


class BatchShape(Config):
    clips: PositiveInt
    frames: PositiveInt
    views: PositiveInt
    weight: PositiveFloat = 1.0
    """How often a step takes this shape, relative to the others."""


class DenoiserTraining(Config):
    schedule: Schedule
    batches: tuple[BatchShape, ...] = Field(min_length=1)
    step: StepConfig = StepConfig()
    box_weight: PositiveFloat = 1.0
    """How many times the loss counts where a box is drawn, from step `box_weight_from` on."""
    box_weight_from: NonNegativeInt = 0


class Round(Config):
    """Each round goes on from the weights of the one before."""

    autoencoder: AutoencoderTraining
    denoiser: DenoiserTraining | None = None

    @model_validator(mode="after")
    def _denoiser_follows_the_latents(self) -> Self:
        if self.denoiser is None and not self.autoencoder.decoder_only:
            raise ValueError("a round that changes the latents must train the denoiser too; or set decoder_only")
        return self


class Recipe(Config):
    model: ModelConfig
    """What the run's `model.yaml` will say, less the names of the weight files."""
    parts: PartsConfig
    data: DataConfig
    rounds: tuple[Round, ...] = Field(min_length=1)
    seed: int = Field(0, ge=0, lt=2**63)
    precision: Literal["float32", "bfloat16"] = "bfloat16"
    compile: bool = False
    """Use torch.compile, which needs a C++ compiler."""
    save_every: PositiveInt = 200

    @field_validator("model", mode="before")
    @classmethod
    def _name_the_files(cls, model: Any) -> Any:
        if isinstance(model, dict):
            if {"checkpoint", "base", "draft_parts"} & model.keys():
                raise ValueError("a recipe trains from scratch, so it takes no checkpoint, base or draft_parts")
            return model | {"checkpoint": DENOISER_FILE, "draft_parts": PARTS_FILE}
        return model

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        denoiser = self.model.denoiser
        if self.rounds[0].autoencoder.decoder_only:
            raise ValueError("the first round cannot be decoder_only")
        if denoiser.latent_channels != self.parts.autoencoder.latent_channels:
            raise ValueError("model.denoiser and parts.autoencoder must have the same latent_channels")
        if not denoiser.text_width == denoiser.pooled_width == self.parts.text.width:
            raise ValueError("model.denoiser's text_width and pooled_width must equal parts.text.width")
        if max(round.autoencoder.crop for round in self.rounds) > min(self.model.size):
            raise ValueError("an autoencoder's crop is larger than model.size")
        return self


def read_recipe(name_or_path: str | Path) -> Recipe:
    """A recipe in `sim_configs/training/`, or the user's file."""
    return read_config(Recipe, find_config("training", name_or_path))

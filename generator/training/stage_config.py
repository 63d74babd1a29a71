"""The settings of one stage of a recipe."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from generator.config import Config
from generator.model.config import LATENT_STRIDE
from generator.training.step_config import Probability, ReferenceFrames, StepConfig, TaskShares

Request = tuple[int, int, int | None]
"""How many clips a step asks its data sets for, and their frames and views."""
_Beta = Annotated[float, Field(ge=0, lt=1)]


class Schedule(Config):
    """The learning rate rises, holds, and falls to zero in a straight line. By default it only holds."""

    steps: PositiveInt
    learning_rate: PositiveFloat
    warmup_steps: NonNegativeInt = 0
    decay_share: Probability = 0.0

    def rate_at(self, step: int) -> float:
        rising = (step + 1) / (self.warmup_steps + 1)
        falling = (1 - step / self.steps) / self.decay_share if self.decay_share else 1.0
        return self.learning_rate * min(1.0, rising, falling)


class OptimizerConfig(Config):
    """The defaults are the paper's."""

    kind: Literal["adamw", "muon"] = "adamw"
    """`muon` is Muon for the large matrices, and AdamW without weight decay for the rest."""
    betas: tuple[_Beta, _Beta] = (0.9, 0.999)
    weight_decay: float = Field(default=0.01, ge=0)
    max_gradient_norm: PositiveFloat | None = None


class Stage(Config):
    name: str = Field(pattern=r"^[a-z0-9][a-z0-9_-]*$", max_length=64)
    """Names the stage's checkpoint and curves, and seeds its random numbers."""
    data: Annotated[dict[str, PositiveFloat | None], Field(min_length=1)] | None = None
    """Names of data sets, as a list or each with a weight. If unset, all of the recipe's."""
    schedule: Schedule
    optimizer: OptimizerConfig = OptimizerConfig()

    def mix(self, weights: dict[str, float]) -> dict[str, float]:
        """Of the recipe's data sets and their `weights`, those that this stage uses, with its own weights."""
        return {name: weight or weights[name] for name, weight in (self.data or dict.fromkeys(weights)).items()}

    @field_validator("data", mode="before")
    @classmethod
    def _names_alone(cls, data: Any) -> Any:
        return dict.fromkeys(map(str, data)) if isinstance(data, list) else data


class AutoencoderStage(Stage):
    trains: Literal["autoencoder", "decoder"]
    """`decoder` keeps the latents as they are, so that the denoiser need not be trained again."""
    batch: PositiveInt
    crop: int = Field(64, ge=2 * LATENT_STRIDE, multiple_of=LATENT_STRIDE)
    latent_noise: float = Field(0.15, ge=0)
    """Added before decoding, so that the decoder forgives the denoiser's errors."""
    box_weight: PositiveFloat = 1.0
    """How many times the loss counts where boxes are small enough for their lines to merge."""

    def requests(self) -> list[Request]:
        return [(self.batch, 1, 1)]


class BatchShape(Config):
    clips: PositiveInt
    """In one step of the optimiser, over all processes."""
    frames: PositiveInt
    views: PositiveInt | None = None
    """If unset, all the cameras that a clip's data set has."""
    weight: PositiveFloat = 1.0
    """How often a step takes this shape, relative to the others."""
    clips_at_once: PositiveInt | None = None
    """The most that a process puts through the network together. Gradients add up over the rest."""
    reference_frames: ReferenceFrames | None = None
    tasks: TaskShares | None = None

    def step_config(self, stage: StepConfig) -> StepConfig:
        """The stage's, with what this shape overrides."""
        changes = {"reference_frames": self.reference_frames, "tasks": self.tasks}
        return stage.model_copy(update={key: value for key, value in changes.items() if value is not None})


class LoraConfig(Config):
    rank: PositiveInt = 16
    alpha: PositiveInt | None = None
    """The low-rank product is scaled by this over the rank. If unset, by 1."""
    blocks: tuple[Literal["joint", "temporal", "crossview"], ...] = Field(
        default=("joint", "temporal", "crossview"), min_length=1
    )


class DenoiserStage(Stage):
    trains: Literal["new_modules", "new_modules_and_adapter", "everything", "lora"]
    """New modules are the temporal and cross-view blocks, their mixers, and the camera and index embeddings."""
    lora: LoraConfig = LoraConfig()
    adapter: bool = True
    """Whether the layout is given at all."""
    depth: bool = True
    """Whether a model with depth channels is taught them. If not, they hold noise alone and are not scored."""
    size: tuple[PositiveInt, PositiveInt] | None = None
    """A width and height below the model's, to which the clips are shrunk."""
    unrelated_views: bool = False
    """Unrelated one-view clips pose as a clip's views, with unknown cameras and no sight of each other."""
    batches: tuple[BatchShape, ...] = Field(min_length=1)
    step: StepConfig = StepConfig()
    box_weight: PositiveFloat = 1.0
    """How many times the loss counts where a box is drawn."""

    def items_per_clip(self, shape: BatchShape) -> int:
        """How many of a data set's clips make one of the batch's."""
        return (shape.views or 1) if self.unrelated_views else 1

    def requests(self) -> list[Request]:
        return [
            (shape.clips * self.items_per_clip(shape), shape.frames, 1 if self.unrelated_views else shape.views)
            for shape in self.batches
        ]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.trains == "new_modules_and_adapter" and not self.adapter:
            raise ValueError("the adapter cannot be trained with `adapter: false`")
        if self.trains != "lora" and self.lora != LoraConfig():
            raise ValueError("lora applies only with `trains: lora`")
        if self.unrelated_views and any(shape.views is None for shape in self.batches):
            raise ValueError("with unrelated_views, each batch shape must give its views")
        return self


StageConfig = Annotated[AutoencoderStage | DenoiserStage, Field(discriminator="trains")]

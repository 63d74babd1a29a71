"""What the loop, its checkpoints and its folder need of a recipe, whichever networks that trains."""

from abc import abstractmethod
from collections.abc import Collection
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from generator.config import Config
from generator.training.stage_config import Stage


class RunSettings(Config):
    stages: tuple[Stage, ...]
    seed: int = Field(0, ge=0, lt=2**63)
    precision: Literal["float32", "bfloat16", "float16"] = "float32"
    """Of the passes through the network. The weights that are trained stay in float32."""
    parallel: Literal["ddp", "fsdp"] = "ddp"
    """Whether each of several processes holds the whole model, or a shard of it."""
    workers: int = Field(0, ge=0, le=256)
    """Processes that make clips ahead for each training process."""
    save_every: PositiveInt = 200
    preview_every: NonNegativeInt = 1000
    """0 for no previews."""

    @abstractmethod
    def settings_of(self, number: int) -> dict[str, Any]:
        """All that a stage's weights depend on, but for its own number of steps, so that a run can be lengthened."""

    def check_names(self, data: Collection[str]) -> None:
        """For a validator. `data` names the recipe's data sets."""
        names = [stage.name for stage in self.stages]
        for stage in self.stages:
            if names.count(stage.name) > 1:
                raise ValueError(f"two stages are named {stage.name!r}")
            if unknown := [name for name in stage.data or () if name not in data]:
                raise ValueError(f"stage {stage.name!r} uses {unknown[0]!r}, but data has only {', '.join(data)}")

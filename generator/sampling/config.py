"""How a model is sampled, exactly or fast. Reading this loads no torch."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from generator.config import Config
from generator.model.config import TIMESTEPS

_ALL_LEVELS = (0.0, 1.0)
_FAST_STEPS, _FAST_SHARE = 8, 0.2
"""`fast` takes that share of a model's steps, but no fewer than so many unless the model itself does."""


def _rising(levels: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= levels[0] < levels[1] <= 1:
        raise ValueError("give a lower and a higher noise level, from 0 to 1")
    return levels


_Steps = Annotated[int, Field(ge=1, le=TIMESTEPS)]
_Guidance = Annotated[float, Field(ge=0)]
_Solver = Literal["euler", "multistep"]
_Levels = Annotated[tuple[float, float], AfterValidator(_rising)]
_Depth = Annotated[float, Field(gt=0, lt=1)]


class FastConfig(Config):
    """The keys of `SamplingConfig` that the `fast` preset sets. `SamplingConfig.fast` fills in those left out."""

    steps: _Steps | None = None
    guidance: _Guidance | None = None
    solver: _Solver | None = None
    guided_levels: _Levels | None = None
    cache_interval: PositiveInt | None = None
    cache_depth: _Depth | None = None


class SamplingConfig(Config):
    sampler: Literal["windows", "queue"] = "windows"
    """Whether the frames of a window share one noise level, or form a queue whose head is the cleanest."""
    steps: _Steps = 40
    guidance: _Guidance = 4.0
    """1 turns guidance off, which halves the work."""
    window: PositiveInt = 19
    """Frames that are denoised together."""
    carried_frames: NonNegativeInt = 3
    """Last frames of a window that start the next."""
    anchoring: float = Field(default=0.0, ge=0, le=1)
    """How far a generated reference is moved towards a one-step guess made without references, which cannot drift."""
    empty_layout: float = Field(default=0.0, ge=0, le=1)
    """The pixel value that means "no layout"."""
    shift: PositiveFloat | None = None
    """Of the noise schedule. If unset, that of the base folder, or 3 without one."""
    view_mask: bool = True
    """False lets every view attend to every other, not just to its neighbours."""
    step_references: NonNegativeInt | None = None
    """Clean frames that the stepper puts before each new one. If unset, one, or with padding `carried_frames`."""
    step_padding: bool = False
    """The stepper fills a whole `window` by repeating the new frame, for weights that saw no shorter one."""
    text_interval: PositiveInt = 1
    """A queue reads the prompts of one frame in so many, and keeps them for the frames between."""
    solver: _Solver = "euler"
    """`multistep` is of second order at the same cost per step."""
    guided_levels: _Levels = _ALL_LEVELS
    """The lowest and highest noise level at which a step is guided. Other steps cost half."""
    cache_interval: PositiveInt = 1
    """One step in so many runs all blocks. The others run the first few, and reuse what the rest last added."""
    cache_depth: _Depth = 0.2
    """The share of the blocks that those others run."""

    @property
    def cached_depth(self) -> float | None:
        """`cache_depth` if any step is cached."""
        return self.cache_depth if self.cache_interval > 1 else None

    @property
    def frames_remembered(self) -> int:
        if self.step_references is not None:
            return self.step_references
        return self.carried_frames if self.step_padding else min(1, self.carried_frames)

    @property
    def lag(self) -> int:
        """How many later frames' conditions the stepper needs before a frame is finished."""
        return self.window - 1 if self.sampler == "queue" else 0

    def fast(self, chosen: FastConfig) -> dict[str, Any]:
        """All keys under the `fast` preset. docs/presets.md has the measurements behind the defaults."""
        if self.sampler == "queue":
            steps = self.window * math.ceil(self.steps / self.window * _FAST_SHARE)
        elif self.steps > _FAST_STEPS:
            steps = max(_FAST_STEPS, math.ceil(self.steps * _FAST_SHARE))
        else:
            steps = self.steps - 1 if self.steps > 2 else self.steps
        return self.model_dump() | {"steps": steps, "solver": "multistep"} | chosen.model_dump(exclude_none=True)

    @model_validator(mode="after")
    def _advances(self) -> Self:
        if self.carried_frames >= self.window:
            raise ValueError(f"carried_frames ({self.carried_frames}) must be less than window ({self.window})")
        if self.frames_remembered >= self.window:
            raise ValueError(f"step_references ({self.step_references}) must be less than window ({self.window})")
        if self.sampler == "queue":
            if self.steps % self.window:
                raise ValueError(f"a queue's steps ({self.steps}) must be a multiple of its window ({self.window})")
            if self.carried_frames or self.step_references:
                raise ValueError("a queue keeps no clean frames, so carried_frames and step_references must be 0")
            if self.guided_levels != _ALL_LEVELS:
                raise ValueError("each step of a queue covers all noise levels, so guided_levels cannot apply")
        elif self.text_interval != 1:
            raise ValueError("text_interval applies only to a queue")
        return self

"""The training prompts that are made of captions' fields."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from bridge.projection.prompts import Fields
from generator.training.datasets import RealData


def with_shared_sky(views: Sequence[Fields]) -> list[Fields]:
    """One frame's captions, with the time and the weather that most of them name. A tie goes to the earlier view."""
    time, weather = (Counter(view[field] for view in views).most_common(1)[0][0] for field in range(2))
    return [view._replace(time=time, weather=weather) for view in views]


def write_prompts(
    frames: Sequence[Sequence[Fields]], config: RealData, random: np.random.Generator
) -> tuple[tuple[str, ...], ...]:
    """[T][V]. The order of the fields, and which are dropped, is drawn once for the clip."""
    dropped, order = random.random(5) < (0, 0, *config.drop_fields), random.permutation(5)
    kept = [field for field in (order if config.shuffle_fields else range(5)) if not dropped[field]]
    return tuple(
        tuple(" ".join(f"{view[field]}." for field in kept if view[field]) for view in views) for views in frames
    )

"""Video with depth, from a model that makes both."""

from contextlib import closing
from typing import NamedTuple, Unpack

import numpy as np

from generator.conditions import ConditionSource, coded_depth
from generator.errors import InputError
from generator.model.depth import Depths, decode_depth
from generator.model.inputs import LAYOUT_CHANNELS
from generator.sampling.pixels import Frames, decode_frames
from generator.sampling.resizing import layout_size, resize_frames
from generator.sampling.video import Generator, Options, Stream
from generator.settings import ModelConfig


class Run(NamedTuple):
    """Frames in a row."""

    frames: Frames
    depth: Depths


def makes_depth(config: ModelConfig) -> bool:
    return config.denoiser.depth_channels > 0 and config.sampling.sampler == "windows"


def stream_rgbd(model: Generator, source: ConditionSource, *, seed: int = 0, **options: Unpack[Options]) -> Stream[Run]:
    """The frames of `Generator.stream`, each with its depth. A reference frame has that of its points."""
    if not makes_depth(model.config):
        raise InputError("makes no depth, which needs depth_channels and sampling by windows", f"model {model.name!r}")
    with closing(model.windows(source, seed=seed, **options)) as windows:
        size, channels = layout_size(source.window(0, 1)), model.config.denoiser.depth_channels
        if (reference := options.get("reference")) is not None:
            code = source.window(0, len(reference)).layout[:, :, LAYOUT_CHANNELS + 3]
            yield Run(reference.copy(), coded_depth(np.divide(code, 255, dtype=np.float32)))
        for window in windows:
            new = window.latents[window.span.held :]
            yield Run(resize_frames(decode_frames(model.autoencoder, new), size), decode_depth(new, channels, size))

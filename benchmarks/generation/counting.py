"""Operations and memory of `unimlvg` at full size, from a run of two windows on the meta device."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import torch

from generator.settings import find_model

from . import networks
from .clips import scenario_conditions, write_clip
from .workers import Timed


@dataclass(frozen=True)
class Inputs:
    model: Path
    clip: Path
    steps: int


def write_inputs(folder: Path) -> Inputs:
    config = find_model("unimlvg")
    base = networks.write_base(folder / "base", networks.FULL, "meta", torch.float16)
    model = networks.write_model(folder / "model", config, base, "meta", torch.float16)
    frames = 2 * config.sampling.window - config.sampling.carried_frames
    clip = write_clip(folder / "clip.npz", scenario_conditions("cut_out", config.size, frames, 6))
    return Inputs(model, clip, config.sampling.steps)


def window_operations(run: Timed, steps: int | None) -> list[Counter[str]]:
    """By phase, for each of the two windows. With `steps`, the second step also stands for those that were not run."""
    laps, made = [Counter(lap["operations"]) for lap in run.laps], len(run.laps) // 2
    windows = [sum(part, Counter[str]()) for part in (laps[:made], laps[made:])]
    # The first window is decoded after its last step.
    windows[0]["decoding"] = sum(lap["decoding"] for lap in laps[:-1])
    windows[1]["decoding"] = laps[-1]["decoding"]
    for window, second_step in zip(windows, (laps[1], laps[made + 1]), strict=True):
        window["denoising"] += ((steps or made) - made) * second_step["denoising"]
    return windows


def overlapped_peak(peak_bytes: dict[str, int]) -> int:
    """On a GPU one window is decoded while the next is worked on, so what decoding takes comes on top."""
    return max(peak_bytes["text"], peak_bytes["denoising"]) + peak_bytes["decoding"] - peak_bytes["weights"]

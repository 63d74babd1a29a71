"""What a stage shows of itself: a progress bar, TensorBoard curves and preview videos."""

import io
import math
import time
from pathlib import Path
from typing import Self

import imageio.v2 as imageio
from PIL import Image
from tensorboard.compat.proto.summary_pb2 import Summary
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from generator.files import atomic_file
from generator.training.preview import Preview
from generator.training.stage_config import Stage

CURVES, PREVIEWS = "tensorboard", "previews"
_GIF_WIDTH = 1344


class Monitor:
    """A context manager. Steps are counted from 1 here: step n is what is known after n updates."""

    def __init__(self, folder: Path, stage: Stage, done: int, progress: bool) -> None:
        self._folder, self._name, self._time = folder, stage.name, time.monotonic()
        # A killed run has logged past its checkpoint. TensorBoard drops those points.
        self._writer = SummaryWriter(str(folder / CURVES / stage.name), purge_step=done + 1, flush_secs=30)
        total = stage.schedule.steps
        self._bar = tqdm(desc=stage.name, initial=done, total=total, unit="step", smoothing=0.005, disable=not progress)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()
        self._writer.close()

    def step(self, losses: list[float], figures: dict[str, float]) -> None:
        before, self._time = self._time, time.monotonic()
        for name, value in {"loss": losses[-1], "seconds_per_step": self._time - before, **figures}.items():
            if math.isfinite(value):
                self._writer.add_scalar(name, value, len(losses))
        if recent := list(filter(math.isfinite, losses[-100:])):
            self._bar.set_postfix(loss=f"{sum(recent) / len(recent):.4f}", refresh=False)
        self._bar.update()

    def flush(self) -> None:
        self._writer.flush()

    def preview(self, step: int, preview: Preview) -> None:
        """As an MP4 file, and as a GIF for TensorBoard's image tab."""
        (self._folder / PREVIEWS).mkdir(exist_ok=True)
        with atomic_file(self._folder / PREVIEWS / f"{self._name}-{step:06d}.mp4") as staged:
            staged.write_bytes(
                imageio.mimwrite("<bytes>", list(preview.frames), format="mp4", fps=preview.fps, macro_block_size=2)
            )
        pictures, gif = [Image.fromarray(frame) for frame in preview.frames], io.BytesIO()
        for picture in pictures:
            picture.thumbnail((_GIF_WIDTH, _GIF_WIDTH))
        pictures[0].save(gif, "GIF", save_all=True, append_images=pictures[1:], duration=1000 / preview.fps, loop=0)
        width, height = pictures[0].size
        image = Summary.Image(width=width, height=height, colorspace=3, encoded_image_string=gif.getvalue())
        assert self._writer.file_writer is not None
        self._writer.file_writer.add_summary(Summary(value=[Summary.Value(tag="preview", image=image)]), step)

"""`video/<camera>.mp4` and `surround.mp4`: H.264 that browsers play, written as the frames arrive."""

from contextlib import ExitStack
from pathlib import Path
from typing import Self

import imageio.v2 as imageio
import imageio_ffmpeg
import numpy as np
from numpy.typing import NDArray

from bridge.exports.mosaic import Mosaic
from bridge.scene import Rig

# The colour tags name the conversion that ffmpeg makes, which players would otherwise guess from the picture's size.
_ENCODING = ["-crf", "15", "-threads", "1", "-movflags", "+faststart", "-colorspace", "smpte170m"]


class RigVideos:
    """A context manager: the files are complete when it is left without an error."""

    def __init__(
        self, folder: Path, rig: Rig, size: tuple[int, int], fps: float, caption: str, quick: bool = False
    ) -> None:
        """`caption` says what made the pictures. It is printed under the surround view and is every file's comment.

        `quick` encodes in under half the time, to files about three times the size.
        """
        preset = "ultrafast" if quick else "veryfast"
        (folder / "video").mkdir()
        self._paths = [folder / "video" / f"{camera.name}.mp4" for camera in rig.cameras] + [folder / "surround.mp4"]
        self._mosaic, self._frames, self._stack = Mosaic(rig, size, caption), 0, ExitStack()
        settings = {
            "format": "FFMPEG",
            "fps": fps,
            "codec": "libx264",
            "pixelformat": "yuv420p",
            "quality": None,
            "macro_block_size": 2,
            # imageio rounds its own rate to two decimals; the later one wins.
            "input_params": ["-r", repr(float(fps))],
            "output_params": [*_ENCODING, "-preset", preset, "-metadata", f"comment={caption}"],
            "ffmpeg_log_level": "error",
        }
        self._writers = [self._stack.enter_context(imageio.get_writer(p.absolute(), **settings)) for p in self._paths]  # type: ignore[arg-type]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._stack.close()
        if error_type is None:
            # The encoder's exit status is not passed on, so a full disk would go unnoticed.
            for path in self._paths:
                if (stored := imageio_ffmpeg.count_frames_and_secs(path.absolute())[0]) != self._frames:
                    raise OSError(f"{path.name} was cut short at {stored} of {self._frames} frames")

    def append(self, views: NDArray[np.uint8]) -> None:
        """One frame [V, H, W, 3], RGB."""
        for writer, picture in zip(self._writers, [*views, self._mosaic.compose(views)], strict=True):
            writer.append_data(picture)
        self._frames += 1

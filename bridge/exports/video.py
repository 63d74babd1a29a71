"""`video/<camera>.mp4` and `surround.mp4`: H.264 that browsers play, written as the frames arrive."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from bridge.exports.mosaic import Mosaic
from bridge.scene import Rig

# Without `cpu-independent`, x264 gives different files for the same frames within one process.
_USUAL = {"preset": "veryfast", "crf": "15", "x264-params": "cpu-independent=1"}
# A fixed quantiser spares the encoder its look at each frame's complexity.
_QUICK = {"preset": "ultrafast", "qp": "16"}
_SEEKABLE = {"g": "10", "bf": "0", "tune": "fastdecode"}
"""The report scrubs through the surround video, and each seek decodes from the keyframe before it."""
_BURST_BYTES = 8 << 20
"""An encoder that gets several frames in a row finds its data in the processor's cache."""
_SMPTE_170M = 6
"""The colour tag names the conversion that is made, which players would otherwise guess from the picture's size."""


class RigVideos:
    """A context manager: the files are complete when it is left without an error.

    A few frames at a time are encoded on a thread while the caller makes the next, so a fault in writing shows late.
    """

    def __init__(
        self, folder: Path, rig: Rig, size: tuple[int, int], fps: float, caption: str, quick: bool = False
    ) -> None:
        """`caption` says what made the pictures. It is printed under the surround view and is every file's comment.

        `quick` encodes sooner, to larger files.
        """
        (folder / "video").mkdir()
        self._mosaic, self._pending = Mosaic(rig, size, caption), list[Future[None]]()
        self._waiting: list[NDArray[np.uint8]] = []
        options = _QUICK if quick else _USUAL
        files = [(folder / "video" / f"{camera.name}.mp4", size, options) for camera in rig.cameras]
        files.append((folder / "surround.mp4", self._mosaic.size, options | _SEEKABLE))
        with ExitStack() as stack:
            self._videos = [stack.enter_context(_opened(path, own, fps, caption, how)) for path, own, how in files]
            self._thread = stack.enter_context(ThreadPoolExecutor(1, "simreal-video"))
            stack.callback(self._catch_up)
            stack.callback(self._hand_over)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def append(self, views: NDArray[np.uint8]) -> None:
        """One frame [V, H, W, 3], RGB."""
        self._waiting.append(np.array(views, order="C"))
        if len(self._waiting) * views.nbytes >= _BURST_BYTES:
            self._hand_over()

    def _hand_over(self) -> None:
        frames, self._waiting = self._waiting, []
        self._catch_up()
        self._pending.append(self._thread.submit(self._encode, frames))

    def _catch_up(self) -> None:
        if self._pending:
            self._pending.pop().result()

    def _encode(self, frames: list[NDArray[np.uint8]]) -> None:
        *cameras, surround = self._videos
        for view, video in enumerate(cameras):
            for views in frames:
                video.append(views[view])
        for views in frames:
            surround.append(self._mosaic.compose(views))


class _Video:
    def __init__(self, stream: av.VideoStream) -> None:
        self._stream, self._reformatter, self._frames = stream, VideoReformatter(), 0
        self._size = stream.codec_context.width, stream.codec_context.height

    def append(self, picture: NDArray[np.uint8]) -> None:
        frame = self._reformatter.reformat(
            av.VideoFrame.from_numpy_buffer(picture, "rgb24"),
            *self._size,
            "yuv420p",
            dst_colorspace=Colorspace.ITU601,
            dst_color_range=ColorRange.MPEG,
            interpolation="AREA",
            threads=1,
        )
        frame.pts, self._frames = self._frames, self._frames + 1
        self.write(frame)

    def write(self, frame: av.VideoFrame | None) -> None:
        self._stream.container.mux(self._stream.encode(frame))  # type: ignore[attr-defined]


@contextmanager
def _opened(path: Path, size: tuple[int, int], fps: float, caption: str, options: dict[str, str]) -> Iterator[_Video]:
    """An odd side is stretched by a pixel, since colour is stored for pairs."""
    container = av.open(str(path.absolute()), "w", container_options={"movflags": "+faststart"})
    try:
        container.metadata["comment"] = caption
        stream = container.add_stream("libx264", Fraction(float(fps)).limit_denominator(100_000), dict(options))
        codec = stream.codec_context
        codec.width, codec.height = (side + side % 2 for side in size)
        codec.pix_fmt, codec.colorspace, codec.color_range = "yuv420p", _SMPTE_170M, ColorRange.MPEG
        codec.thread_count = 1
        yield (video := _Video(stream))
        video.write(None)
        container.close()
    finally:
        with suppress(av.FFmpegError):
            container.close()

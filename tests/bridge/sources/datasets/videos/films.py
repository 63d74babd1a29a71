"""Videos whose frames show their own number."""

from fractions import Fraction

import av
import numpy as np

BITS = 16


def numbered(number):
    """[32, 128, 3]: one black or white bar for each bit."""
    bars = np.repeat((number >> np.arange(BITS) & 1) * 255, 8).astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(bars[None, :, None], (32, 8 * BITS, 3)))


def number_of(picture):
    return int((picture.mean(axis=(0, 2)).reshape(BITS, -1).mean(axis=1) > 128) @ (1 << np.arange(BITS)))


def write(file, pictures, fps=30, ticks=None, codec="libx264", options=None, rotation=0):
    """`ticks` are the frames' times in steps of 1 / fps; by default one after another."""
    file.parent.mkdir(parents=True, exist_ok=True)
    pictures = list(pictures)
    with av.open(str(file), "w", options=options or {}) as container:
        stream = container.add_stream(codec, rate=fps, options={"g": "25"})
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        stream.codec_context.pix_fmt = "yuv420p"
        if rotation:
            stream.set_display_rotation(rotation)
        for tick, picture in zip(ticks or range(len(pictures)), pictures, strict=True):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts, frame.time_base = tick, 1 / Fraction(fps)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file

"""Videos and rendered folders written from arrays."""

import av
import cv2
import numpy as np

from bridge.exports.video import RigVideos
from bridge.scene.folder import write_scene


def write_video(file, frames, fps=10):
    file.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(file), "w") as container:
        stream = container.add_stream("libx264", fps, options={"preset": "ultrafast", "crf": "12", "threads": "1"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "rgb24")))
        container.mux(stream.encode())
    return file


def write_rendered(folder, scene, frames):
    """`frames` is [T, V, H, W, 3]."""
    folder.mkdir(parents=True)
    write_scene(scene, folder / "scene")
    (folder / "run.json").write_text("{}")
    with RigVideos(folder, scene.rig, frames[0].shape[1:3][::-1], scene.fps, "test") as videos:
        for views in frames:
            videos.append(views)
    return folder


def panning(frames, seed=0):
    """A coloured texture of 112 by 64 pixels that moves by one pixel a frame."""
    blobs = np.random.default_rng(seed).integers(40, 216, (16, 28 + frames // 4 + 1, 3), np.uint8)
    texture = cv2.resize(blobs, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
    return np.array([texture[:, frame : frame + 112] for frame in range(frames)])

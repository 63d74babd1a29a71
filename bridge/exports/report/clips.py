"""The videos that a report plays, and its thumbnail."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from bridge.exports.mosaic import corners
from bridge.scene import Rig, Scene
from generator.errors import InputError
from generator.files import atomic_file

_THUMBNAIL_WIDTH_PX = 224


@contextmanager
def _opened(file: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        with av.open(str(file.absolute()), format="mp4") as container:
            if not container.streams.video or not container.streams.video[0].frames:
                raise InputError("holds no frames", file)
            yield container, container.streams.video[0]
    except av.FFmpegError as error:
        raise InputError(f"cannot be read as a video: {error.strerror}", file) from error


def describe_clip(file: Path, title: str, rig: Rig, size: tuple[int, int]) -> dict[str, Any]:
    """Of a surround video whose views have the width and height `size`."""
    places = [(left, top) for _, (top, left) in sorted(corners(rig, size).items())]
    with _opened(file) as (_, stream):
        width, height = (max(sides) + side for sides, side in zip(zip(*places, strict=True), size, strict=True))
        codec = stream.codec_context
        if codec.width != width + width % 2 or codec.height < height:
            needed = f"the scene's views of {size[0]}x{size[1]} need {width}x{height}"
            raise InputError(f"is {codec.width}x{codec.height}, but {needed}", file)
        timing = {"fps": float(stream.guessed_rate or 0), "frames": stream.frames}
    return {"file": file.name, "title": title, "size": size, "corners": places, **timing}


def write_thumbnail(video: Path, scene: Scene, size: tuple[int, int], target: Path) -> None:
    """The middle frame of a surround video, in the view that looks most nearly ahead."""
    top, left = corners(scene.rig, size)[int(scene.rig.ego_from_cameras()[:, 0, 2].argmax())]
    with _opened(video) as (container, stream):
        frame = min(scene.frames // 2, stream.frames - 1)
        stamp = round(frame / scene.fps / float(stream.time_base or 1))
        container.seek(stamp, stream=stream)
        picture = next((found for found in container.decode(stream) if (found.pts or 0) >= stamp), None)
        if picture is None:
            raise InputError(f"ends before frame {frame}", video)
        image = picture.to_image().crop((left, top, left + size[0], top + size[1]))
    image.thumbnail((_THUMBNAIL_WIDTH_PX, _THUMBNAIL_WIDTH_PX))
    with atomic_file(target) as staged:
        image.save(staged, "JPEG", quality=80)


def copy_beginning(video: Path, seconds: float, target: Path) -> None:
    """At least that much of it, without encoding it again."""
    with (
        _opened(video) as (container, stream),
        atomic_file(target) as staged,
        av.open(str(staged.absolute()), "w", "mp4", container_options={"movflags": "+faststart"}) as copy,
    ):
        copied, stop = copy.add_stream_from_template(stream), seconds / float(stream.time_base or 1)
        for packet in container.demux(stream):
            if packet.pts is None or (packet.is_keyframe and packet.pts > stop):
                break
            packet.stream = copied
            copy.mux(packet)

"""`convert --to rerun`: a recording for Rerun's viewer. Importing this module needs the `rerun` extra."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import rerun as rr
import rerun.blueprint as rrb

from bridge.exports.clip import Clip
from bridge.exports.mosaic import arrange
from bridge.projection.styles import STYLES
from bridge.scene import CATEGORIES, Boxes, Camera, Scene
from bridge.scene.poses import Floats
from bridge.scene.vector_map import MAP_KINDS
from bridge.scene.views import Views
from generator.errors import InputError

FILE = "scene.rrd"
EXACT_REACH_M = 4096.0
"""Rerun has single precision, which is good to a quarter of a millimetre this far from the origin."""
_MAP_COLORS = {"lane": (90, 110, 140), "drivable_area": (70, 70, 70), "crosswalk": (80, 200, 120)}
_MAP_COLORS |= {"marking": (235, 235, 235), "road_edge": (220, 120, 60)}
_LIGHT_COLORS = {"red": (255, 40, 40), "yellow": (255, 200, 0), "green": (0, 220, 90)}
_GREY = (170, 170, 170)
_LINE_M = 0.05
_FLUSH_FRAMES = 50


def write(clip: Clip, folder: Path, progress: bool) -> list[str]:
    """Timelines `time` and `frame`; pictures are JPEG, which the viewer shows with no video decoder."""
    scene, views, prompts = clip.scene, Views(clip.scene), tuple[str, ...]()
    is_far = np.abs(scene.ego.position).max() > EXACT_REACH_M
    offset = 0 - np.round(scene.ego.position[0]) if is_far else np.zeros(3)
    recording = rr.RecordingStream("simreal", recording_id=clip.key)
    if not rr.is_enabled(recording):
        raise InputError("Rerun's SDK is switched off; unset the variable RERUN", place="--to rerun")
    recording.save(folder / FILE, _blueprint(scene))
    try:
        recording.set_log_time_enabled(False)
        recording.send_recording_name(clip.name)
        _log_fixed(recording, clip, offset)
        for frame, pictures in clip.counted(clip.footage.jpegs(clip.shown), "rerun", progress):
            recording.set_time("frame", sequence=frame)
            recording.set_time("time", duration=scene.time_s[frame])
            _log_state(recording, scene, frame, offset)
            _log_pictures(recording, scene, pictures)
            if frame == 0 or scene.captures:
                _log_mounts(recording, scene, views.cameras_from_world(frame) @ scene.world_from_ego(frame))
            if prompts != (prompts := clip.prompts(frame)):
                for camera, prompt in zip(scene.rig.cameras, prompts, strict=True):
                    recording.log(["prompts", camera.name], rr.TextDocument(prompt))
            if frame % _FLUSH_FRAMES == 0:
                recording.flush()
        recording.flush()
    finally:
        recording.disconnect()
    return [f"The world is moved by {tuple(offset.astype(int).tolist())} m, for Rerun's precision."] if is_far else []


def _path(camera: Camera) -> str:
    return f"world/ego/cameras/{rr.escape_entity_path_part(camera.name)}"


def _log_fixed(recording: rr.RecordingStream, clip: Clip, offset: Floats) -> None:
    scene, colors = clip.scene, {**STYLES["nuscenes"].box_colors, "car": (70, 130, 255)}
    classes = [(number, name, colors.get(name, _GREY)) for number, name in enumerate(CATEGORIES)]
    recording.log("world", rr.ViewCoordinates.RIGHT_HAND_Z_UP, rr.AnnotationContext(classes), static=True)
    about = f"{clip.name}\nThe pictures are {clip.footage.about}.\nAdded to the scene's coordinates: {offset.tolist()}"
    recording.log("about", rr.TextDocument(about), static=True)
    for kind in MAP_KINDS:
        elements = [e for e in scene.map if e.kind == kind and (kind != "marking" or e.is_paint)]
        if strips := [element.points + offset for element in elements]:
            recording.log(
                f"world/map/{kind}", rr.LineStrips3D(strips, colors=_MAP_COLORS[kind], radii=_LINE_M), static=True
            )
    recording.log(
        "world/route", rr.LineStrips3D([scene.ego.position + offset], colors=(255, 210, 0), radii=_LINE_M), static=True
    )
    for camera, size in zip(scene.rig.cameras, clip.footage.sizes, strict=True):
        lens = rr.Pinhole(image_from_camera=camera.intrinsics_at(*size), resolution=size, image_plane_distance=1.0)
        recording.log(_path(camera), lens, static=True)


def _log_state(recording: rr.RecordingStream, scene: Scene, frame: int, offset: Floats) -> None:
    boxes, pose = scene.boxes.at(frame), scene.world_from_ego(frame)
    recording.log("world/ego", rr.Transform3D(translation=pose[:3, 3] + offset, mat3x3=pose[:3, :3]))
    recording.log("world/boxes", _boxes(boxes[~boxes.is_ego], offset))
    recording.log("world/ego_box", _boxes(boxes[boxes.is_ego], offset))
    if len(scene.lights):
        lights = scene.lights.at(frame)
        colors = [_LIGHT_COLORS.get(state, _GREY) for state in lights.state]
        recording.log("world/lights", rr.Points3D(lights.position + offset, colors=colors, radii=0.4))


def _log_pictures(recording: rr.RecordingStream, scene: Scene, pictures: Sequence[bytes | None]) -> None:
    for camera, data in zip(scene.rig.cameras, pictures, strict=True):
        picture = rr.EncodedImage(contents=data, media_type="image/jpeg") if data else rr.Clear(recursive=False)
        recording.log(f"{_path(camera)}/picture", picture)


def _log_mounts(recording: rr.RecordingStream, scene: Scene, cameras_from_ego: Floats) -> None:
    """A real camera fires a moment apart from its frame, by when the ego has moved on."""
    for camera, mount in zip(scene.rig.cameras, np.linalg.inv(cameras_from_ego), strict=True):
        recording.log(_path(camera), rr.Transform3D(translation=mount[:3, 3], mat3x3=mount[:3, :3]))


def _boxes(boxes: Boxes, offset: Floats) -> rr.Boxes3D:
    return rr.Boxes3D(
        centers=boxes.pose.position + offset,
        sizes=boxes.size,
        quaternions=np.roll(boxes.pose.rotation, -1, axis=1),
        labels=[name or track for name, track in zip(boxes.name, boxes.track, strict=True)],
        show_labels=False,
        fill_mode="MajorWireframe",
        class_ids=[CATEGORIES.index(category) for category in boxes.category],
    )


def _blueprint(scene: Scene) -> rrb.Blueprint:
    """The world above the cameras, which are laid out as in `surround.mp4` and show the boxes."""

    def view(camera: Camera) -> rrb.Spatial2DView:
        return rrb.Spatial2DView(name=camera.name, origin=_path(camera), contents=["$origin/**", "/world/boxes"])

    eye = rrb.EyeControls3D(position=(-12, 0, 8), look_target=(8, 0, 0), eye_up=(0, 0, 1))
    world = rrb.Spatial3DView(name="World", origin="world/ego", contents="/world/**", eye_controls=eye, line_grid=False)
    rows = [rrb.Horizontal(*(view(scene.rig.cameras[number]) for number in row)) for row in arrange(scene.rig)]
    both = rrb.Vertical(world, *rows, row_shares=[1.5, *[1] * len(rows)])
    return rrb.Blueprint(both, rrb.TimePanel(timeline="time", state="collapsed"), collapse_panels=True)

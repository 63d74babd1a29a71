"""Reads what a scene's Gaussians are fitted to and tested on."""

from collections.abc import Callable
from dataclasses import dataclass

from tqdm import tqdm

from bridge.points import open_recording
from bridge.points.recordings import MODEL_DEPTH, NOT_MEASURED
from bridge.reconstruction.choosing import Shot, blurred, evenly, held_out, sharpness, shots_by_frame
from bridge.reconstruction.files import PictureScore
from bridge.reconstruction.settings import MAX_PIXELS, Options
from bridge.reconstruction.stage import Stage
from bridge.reconstruction.targets import Targets
from bridge.scene import Scene
from bridge.sources.footage import read_pictures
from generator.errors import InputError
from generator.gaussians.target import Target


@dataclass(frozen=True, eq=False)
class Material:
    scene: Scene
    stage: Stage
    kind: str
    """Of the recording."""
    fitted: dict[Shot, Target]
    held_out: dict[Shot, Target]
    dropped: list[PictureScore]


def gather(scene: Scene, options: Options, warn: Callable[[str], None]) -> Material:
    """Refuses a scene with no LiDAR or depth, and warns of every picture that it leaves out."""
    recording, size = open_recording(scene), options.size or options.budget.size
    if not (every := shots_by_frame(scene, recording)):
        raise InputError("none of its frames falls on a recorded one; leave out --fps")
    if recording.kind == MODEL_DEPTH:
        warn(NOT_MEASURED)
    if recording.kind != "lidar" and (between := scene.frames - len(every)):
        warn(f"{between} of {scene.frames} frames lie between the stored ones and are not used; see --fps")
    frames = [every[rank] for rank in evenly(len(every), options.max_frames or options.budget.frames)]
    if len(frames) < len(every):
        warn(f"{len(frames)} of {len(every)} frames are used, evenly spread; see --max-frames and --seconds")
    shots = [shot for frame in frames for shot in frame]
    if len(shots) * size[0] * size[1] > MAX_PIXELS:
        cause = f"{len(shots)} pictures of {size[0]}x{size[1]} are over the limit of {MAX_PIXELS:,} pixels"
        raise InputError(f"{cause}; lower --max-frames or --size")

    material = Material(scene, Stage.of(scene), recording.kind, {}, {}, [])
    pictures = dict(zip(shots, read_pictures([shot.picture for shot in shots], size), strict=True))
    for shot, share in blurred({shot: sharpness(picture) for shot, picture in pictures.items()}).items():
        camera = scene.rig.cameras[shot.view].name
        warn(f"{camera}, frame {shot.frame}: dropped as blurred, with {share:.0%} of its neighbours' sharpness")
        material.dropped.append(PictureScore(frame=shot.frame, camera=camera, use="blurred"))
        del pictures[shot]

    kept_back = {frames[rank][0].recorded for rank in held_out(len(frames)) if options.hold_out}
    targets = Targets(recording, material.stage, size, {shot.recorded for shot in shots} - kept_back)
    for shot, picture in tqdm(pictures.items(), "points", unit="picture", disable=not options.progress):
        (material.held_out if shot.recorded in kept_back else material.fitted)[shot] = targets.make(shot, picture)
    if not any(target.closeness.any() for target in material.fitted.values()):
        raise InputError("none of its LiDAR points lies in a picture")
    return material

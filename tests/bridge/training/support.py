from bridge.training import RealClips
from generator.training.datasets import RealData
from tests.bridge.sources.datasets.nuscenes import drive

SIZE = (64, 32)
IN_ORDER = {"shuffle_fields": False, "drop_fields": (0, 0, 0)}
UNLABELLED = ("boxes", "calibration", "map")


def source(path, kind="nuscenes", size=SIZE, **keys):
    return RealClips("logs", RealData(kind=kind, path=path, **keys), size)


def write_drive(root, names=("scene-0003",), **keys):
    """Scenes of 11 frames and two cameras, with a map."""
    drive.write_map(drive.write(root, drive.tables(names, **keys)))
    return root


def every_clip(clips, frames, views):
    return [clips.clips((0, number), frames, views)[0] for number in range(clips.count(frames, views))]


def file_of(picture_id):
    return picture_id.split("|")[0]

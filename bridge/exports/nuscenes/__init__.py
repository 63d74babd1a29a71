"""`convert --to nuscenes`: a data set of one scene. `docs/exports.md` says what in it is synthetic."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from bridge.exports.clip import Clip
from bridge.exports.nuscenes import mask
from bridge.exports.nuscenes.annotations import Annotations
from bridge.exports.nuscenes.samples import Samples, choose_samples
from bridge.exports.nuscenes.sensors import Sensors
from bridge.exports.nuscenes.sightings import sightings
from bridge.exports.nuscenes.splits import name_scenes
from bridge.exports.nuscenes.tables import START_US, VERSION, Record, links, stamp, token, write_table
from bridge.exports.nuscenes.vocabulary import fixed_tables
from bridge.projection.prompts import time_of_day, weather_words
from bridge.sources.datasets.nuscenes.supplement import Supplement, fingerprint, write_supplement


def write(clip: Clip, root: Path, progress: bool) -> list[str]:
    """Fills the folder that the devkit calls `dataroot`."""
    seen, placement = sightings(clip, choose_samples(clip)), mask.place(clip.scene)
    sensors = Sensors(clip, samples := seen.samples, placement.offset)
    sensors.write_pictures(root, progress)
    points = sensors.write_sweeps(root, seen.pixels)
    (root / "maps").mkdir()
    mask.write_mask(root / _mask_file(clip), clip.scene.map, placement)

    boxes, folder = samples.boxes, root / VERSION
    supplement = Supplement(
        name=clip.name,
        drive=clip.drive and clip.drive.lower(),
        family=clip.family,
        start_s=samples.time_s[0],
        annotations=fingerprint(boxes.pose.position + placement.offset, boxes.pose.rotation, boxes.size),
    )
    write_supplement(folder, clip.key, supplement, clip.scene)
    (name,), notes = name_scenes([supplement], folder)
    annotations = Annotations(clip, samples, placement.offset)
    tables = _about(clip, name, samples, placement) | fixed_tables()
    tables |= {
        "sensor": sensors.sensors(),
        "calibrated_sensor": sensors.calibrations(),
        "ego_pose": sensors.ego_poses(),
        "sample_data": sensors.sample_data(),
        "instance": annotations.instances(),
        "sample_annotation": annotations.records(seen.share, points),
    }
    for table, records in tables.items():
        write_table(folder, table, records)
    return [f"The version is {VERSION}, and the scene is {name}.", *notes, *seen.notes, *_notes(clip, placement)]


def _mask_file(clip: Clip) -> str:
    return f"maps/{clip.stem}.png"


def _about(clip: Clip, name: str, samples: Samples, placement: mask.Placement) -> dict[str, Iterable[Record]]:
    sky, log_token = clip.scene.weather_at(0), token(clip.key, "log")
    stated = [words for part, words in (("time", time_of_day), ("weather", weather_words)) if part not in sky.unstated]
    scene = {
        "token": clip.key,
        "log_token": log_token,
        "nbr_samples": len(samples.tokens),
        "first_sample_token": samples.tokens[0],
        "last_sample_token": samples.tokens[-1],
        "name": name,
        "description": ", ".join([clip.name, *(words(sky) for words in stated)]),
    }
    log = {
        "token": log_token,
        "logfile": clip.stem,
        "vehicle": "simreal",
        "date_captured": datetime.fromtimestamp(START_US // 10**6, UTC).date().isoformat(),
        "location": clip.stem,
        "pictures": clip.footage.about,
        "world_offset": placement.offset.tolist(),
    }
    prior = {"token": token(clip.key, "map"), "category": "semantic_prior", "filename": _mask_file(clip)}
    return {
        "scene": [scene],
        "log": [log],
        "map": [prior | {"log_tokens": [log_token]}],
        "sample": (
            links(samples.tokens, number) | {"timestamp": stamp(time_s), "scene_token": clip.key}
            for number, time_s in enumerate(samples.time_s)
        ),
    }


def _notes(clip: Clip, placement: mask.Placement) -> Iterable[str]:
    if "boxes" in clip.scene.origin.absent and clip.footage.kind != "preview":
        yield "The source has no boxes, so whatever its pictures show has no annotation: do not train on it."
    if placement.offset.any():
        x, y, _ = placement.offset
        yield f"The world is moved by ({x:.0f}, {y:.0f}) m to lie on the map mask; log.json has that as world_offset."
    if placement.is_cut:
        yield f"The drive is too wide for a map mask, which ends at {mask.MAX_SIDE_M:g} m in x and y."
    if lacking := int((~clip.footage.present[clip.kept]).sum()):
        yield f"{lacking:,} views have no picture, and so no row in sample_data."

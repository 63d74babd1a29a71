"""Joins a version's tables and regroups them by scene, holding only the pose tokens in memory."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bridge.scene.poses import Floats
from bridge.scene.tables import MAX_BOX_SIZE_M
from bridge.sources.datasets.nuscenes.json_tables import Records, read_parts, read_table

LARGE_TABLES = ("ego_pose", "sample_data", "sample_annotation")
INDEX_FILES = SCENES, SENSORS, CAPTURES, BOXES = "scenes.arrow", "sensors.arrow", "captures.arrow", "boxes.arrow"
MAX_TOKEN_BYTES = 64

Part = tuple[NDArray[np.int32], dict[str, Any]]
"""Each row's scene, and the columns."""


def write_index(folder: Path, index: Path, advance: Callable[[int], object]) -> None:
    """Fills the folder `index`. Captures and boxes have one Arrow batch for each scene."""
    scenes, logs, samples = (read_table(folder, name) for name in ("scene", "log", "sample"))
    scene_of, sample_us = samples.rows_in(scenes, "scene_token"), samples["timestamp"].to_numpy()
    order = np.lexsort((sample_us, scene_of))
    starts = np.searchsorted(scene_of[order], np.arange(len(scenes) + 1)).astype(np.int32)
    columns = {
        "name": scenes["name"],
        "description": scenes.table["description"].fill_null(""),
        "location": logs["location"].take(scenes.rows_in(logs, "log_token")),
        "sample_us": pa.ListArray.from_arrays(starts, sample_us[order]),
    }
    _write(index / SCENES, pa.table(columns))

    sensors, mounts = read_table(folder, "sensor"), read_table(folder, "calibrated_sensor")
    sensor_of = mounts.rows_in(sensors, "sensor_token")
    columns = {name: sensors[name].take(sensor_of) for name in ("channel", "modality")}
    columns |= {"pose": _vectors(mounts.poses()), "intrinsics": mounts.table["camera_intrinsic"]}
    _write(index / SENSORS, pa.table(columns))
    is_used = np.isin(columns["modality"].to_pylist(), ["camera", "lidar"])

    def captures() -> Iterator[Part]:
        poses = _EgoPoses(read_parts(folder, "ego_pose", advance), index / "poses.scratch")
        for part in read_parts(folder, "sample_data", advance):
            mount = part.rows_in(mounts, "calibrated_sensor_token")
            used = part.where(is_used[mount])
            sample = used.rows_in(samples, "sample_token")
            kept = {name: used[name] for name in ("timestamp", "is_key_frame", "filename")}
            kept |= {name: used.table[name].fill_null(0) for name in ("width", "height")}
            joined = {"sensor": mount[is_used[mount]], "sample_us": sample_us[sample], "pose": _vectors(poses.of(used))}
            yield scene_of[sample], kept | joined

    def boxes() -> Iterator[Part]:
        names = ("instance", "category", "attribute", "visibility")
        instances, categories, attributes, levels = (read_table(folder, name) for name in names)
        category = categories["name"].take(instances.rows_in(categories, "category_token"))
        for part in read_parts(folder, "sample_annotation", advance):
            sample = part.rows_in(samples, "sample_token")
            yield (
                scene_of[sample],
                {"sample_us": sample_us[sample]}
                | _labels(part, attributes, levels)
                | {"category": category.take(part.rows_in(instances, "instance_token"))},
            )

    _write_by_scene(index / CAPTURES, captures(), len(scenes))
    _write_by_scene(index / BOXES, boxes(), len(scenes))
    for scratch in index.glob("*.scratch"):
        scratch.unlink()


def _labels(part: Records, attributes: Records, levels: Records) -> dict[str, Any]:
    size = part.vectors("size", 3)
    part.require(((size >= 0) & (size <= MAX_BOX_SIZE_M)).all(axis=1), "size", f"not within 0 to {MAX_BOX_SIZE_M:g} m")
    tokens = part.table["attribute_tokens"].combine_chunks()
    named = attributes["name"].take(pc.index_in(tokens.values, attributes["token"]))
    return {
        "track": part["instance_token"],
        "pose": _vectors(part.poses()),
        "size": _vectors(size[:, [1, 0, 2]]),
        "attributes": pa.ListArray.from_arrays(tokens.offsets, named),
        "visibility": levels["level"].take(pc.index_in(part.table["visibility_token"], levels["token"])),
        "lidar_points": part.table["num_lidar_pts"],
        "radar_points": part.table["num_radar_pts"],
    }


class _EgoPoses:
    """Sorted tokens in memory, and their poses in a file."""

    def __init__(self, parts: Iterable[Records], scratch: Path) -> None:
        tokens = []
        with scratch.open("wb") as stream:
            for part in parts:
                tokens.append(self._tokens(part, "token"))
                stream.write(part.poses().tobytes())
            # A last row that no token names, since an empty file cannot be mapped.
            stream.write(np.zeros(7).tobytes())
        self._sorted = np.concatenate([*tokens, [b"\xff"]])
        tokens.clear()
        self._order = np.argsort(self._sorted)
        self._sorted.sort()
        self._poses = np.memmap(scratch, np.float64, "r").reshape(-1, 7)

    @staticmethod
    def _tokens(part: Records, name: str) -> NDArray[np.bytes_]:
        tokens = part[name].cast(pa.binary())
        part.require(pc.less_equal(pc.binary_length(tokens), MAX_TOKEN_BYTES), name, f"over {MAX_TOKEN_BYTES} bytes")
        return np.array(tokens.to_pylist(), np.bytes_)

    def of(self, captures: Records) -> Floats:
        tokens = self._tokens(captures, "ego_pose_token")
        place = np.searchsorted(self._sorted, tokens)
        captures.require(self._sorted[place] == tokens, "ego_pose_token", "which is not in ego_pose.json")
        return np.asarray(self._poses[self._order[place]])


def _vectors(values: Floats) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(np.ravel(values), values.shape[1])


def _write(file: Path, table: pa.Table) -> None:
    with pa.ipc.new_file(file, table.schema) as writer:
        writer.write_batch(_batch(table))


def _batch(table: pa.Table) -> pa.RecordBatch:
    return pa.record_batch([column.combine_chunks() for column in table.columns], schema=table.schema)


def _write_by_scene(file: Path, parts: Iterable[Part], scenes: int) -> None:
    """Each part is sorted by scene and put on disk; a scene then collects its run of rows from each."""
    scratch, spans, starts = file.with_suffix(".scratch"), [], []
    with scratch.open("wb") as stream:
        for scene_of, columns in parts:
            order = np.argsort(scene_of, kind="stable")
            batch = _batch(pa.table(columns).take(order))
            spans.append((stream.tell(), stream.write(batch.serialize())))
            starts.append(np.searchsorted(scene_of[order], np.arange(scenes + 1)))
    bounds = np.array(starts)
    with pa.memory_map(str(scratch)) as mapped, pa.ipc.new_file(file, batch.schema) as writer:
        stored = [pa.ipc.read_record_batch(mapped.read_buffer(length), batch.schema) for _, length in spans]
        for first, last in zip(bounds.T[:-1], bounds.T[1:], strict=True):
            runs = [stored[part][first[part] : last[part]] for part in np.flatnonzero(last > first)]
            writer.write_batch(_batch(pa.Table.from_batches(runs, batch.schema)))

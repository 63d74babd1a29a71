"""A scene on its way to disk. Whatever has been appended survives the process being killed.

Each table is an Arrow stream with one batch a frame. The ego's batch is written last, so it marks a whole frame.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bridge.scene import tables
from bridge.scene.folder import BOX_FILE, EGO_FILE, HEADER, LIGHT_FILE, MAP_FILE, header_text
from bridge.scene.frames import Frame
from bridge.scene.poses import Floats
from bridge.scene.rig import Rig
from bridge.scene.vector_map import MapElement
from bridge.scene.weather import Weather
from generator.errors import InputError
from generator.files import atomic_file, atomic_folder

MARKER = "journal.json"
_GROUP_FRAMES = 256
_WEATHER = "weather"


def _stream_file(folder: Path, table: str) -> Path:
    return (folder / table).with_suffix(".arrows")


class Journal:
    """Appends frames to files in `folder`, holding none of them in memory."""

    def __init__(self, folder: Path, fps: float) -> None:
        self.frames = 0
        self._folder, self._fps = folder, fps
        self._rig: Rig | None = None
        self._weather: Weather | None = None
        self._writers: dict[str, pa.ipc.RecordBatchStreamWriter] = {}
        self._open = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def append(self, frame: Frame, rig: Rig) -> None:
        """The scene gets the last rig given."""
        if rig is not self._rig:
            with atomic_file(self._folder / MARKER) as staged:
                staged.write_text(header_text(self._fps, 1, rig, ((0.0, frame.weather),), staged), encoding="utf-8")
        weather = None if frame.weather == self._weather else frame.weather.model_dump_json()
        self._rig, self._weather = rig, frame.weather
        time_s = np.array([frame.time_s])
        ego = tables.ego_table(time_s, frame.ego, np.array([frame.source_frame]), self.frames)
        self._write(BOX_FILE, tables.box_table(frame.boxes, time_s, self.frames))
        self._write(LIGHT_FILE, tables.light_table(frame.lights, self.frames))
        self._write(EGO_FILE, ego.append_column(_WEATHER, pa.array([weather], pa.string())))
        self.frames += 1

    def _write(self, name: str, table: pa.Table) -> None:
        if name not in self._writers:
            unbuffered = self._open.enter_context(pa.OSFile(str(_stream_file(self._folder, name)), "wb"))
            self._writers[name] = pa.ipc.new_stream(unbuffered, table.schema)
        self._writers[name].write_table(table)


def finish_journal(journal: Path, folder: Path, map_near: Callable[[Floats], tuple[MapElement, ...]]) -> dict[str, Any]:
    """Writes the whole frames of a journal as a scene folder, and returns its `scene.json`.

    `map_near` gives the map around the ego's path [N, 3].
    """
    groups = list(_groups(_stream_file(journal, EGO_FILE)))
    if not groups:
        raise InputError("the recording was cut off before its first frame", journal)
    ego = pa.concat_tables(groups)
    frames, time_s = ego.num_rows, ego["time_s"].to_numpy()
    header = json.loads((journal / MARKER).read_bytes()) | {"frames": frames}
    changes = zip(time_s.tolist(), ego[_WEATHER].to_pylist(), strict=True)
    header["weather"] = [{"time_s": start, "weather": json.loads(weather)} for start, weather in changes if weather]
    if abs(time_s[-1] * header["fps"] - (frames - 1)) > 1:
        # Whole ticks were kept, and they came more slowly than frames were due.
        header["fps"] = (frames - 1) / time_s[-1]
    with atomic_folder(folder, HEADER) as staged:
        (staged / HEADER).write_text(json.dumps(header, indent=1) + "\n", encoding="utf-8")
        pq.write_table(ego.drop_columns(_WEATHER), staged / EGO_FILE)
        path = np.stack([ego[axis].to_numpy() for axis in "xyz"], axis=1)
        pq.write_table(tables.map_table(map_near(path)), staged / MAP_FILE)
        for name in (BOX_FILE, LIGHT_FILE):
            with ExitStack() as stack:
                writer = None
                for group in _groups(_stream_file(journal, name)):
                    writer = writer or stack.enter_context(pq.ParquetWriter(staged / name, group.schema))
                    writer.write_table(group.filter(group["frame"].to_numpy() < frames))
    return header


def _groups(file: Path) -> Iterator[pa.Table]:
    batches = _whole_batches(file)
    while group := list(islice(batches, _GROUP_FRAMES)):
        yield pa.Table.from_batches(group).combine_chunks()


def _whole_batches(file: Path) -> Iterator[pa.RecordBatch]:
    if not file.is_file():
        return
    with pa.OSFile(str(file)) as source:
        try:
            yield from pa.ipc.open_stream(source)
        except (OSError, pa.ArrowInvalid) as error:
            if source.tell() < source.size():
                raise InputError(f"is damaged: {error}", file, f"byte {source.tell()}") from error

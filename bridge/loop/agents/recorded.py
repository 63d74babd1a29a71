"""The controls of a stored run, as an agent that gives them again."""

from dataclasses import fields
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from bridge.loop.control import Control
from bridge.loop.episode import Episode, Step
from bridge.loop.observation import Observation
from bridge.scene.tables import Columns
from generator.errors import InputError

CONTROL_FILE = "controls.parquet"
CONTROL_SCHEMA = pa.schema(
    [
        ("step", pa.int64()),
        ("time_s", pa.float64()),
        ("frame_seen", pa.int64()),
        ("frame_age_s", pa.float64()),
        ("speed", pa.float64()),
        *((field.name, pa.from_numpy_dtype(field.type)) for field in fields(Control)),
    ]
)


class RecordedAgent:
    def __init__(self, file: Path) -> None:
        if not file.is_file():
            raise InputError("is missing, so this is no result of `simreal drive`", file)
        try:
            stored = pq.ParquetFile(file).read()
            self.control_hz = float((stored.schema.metadata or {})[b"control_hz"])
        except (OSError, KeyError, ValueError, pa.ArrowException) as error:
            raise InputError(f"not a readable table of controls: {error}", file) from error
        self.file, columns = file, Columns(stored, file)
        self._columns = [columns.values(field.name, CONTROL_SCHEMA.field(field.name).type) for field in fields(Control)]

    def act(self, observation: Observation) -> Control:
        return Control(*(column[observation.step] for column in self._columns))

    def observe(self, episode: Episode, step: Step) -> None:
        """An observer, which ends the run when there is no further control."""
        if step.observation.step >= len(self._columns[0]):
            episode.end("the stored controls ended")

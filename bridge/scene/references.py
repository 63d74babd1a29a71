"""Where a real picture or LiDAR sweep is stored. Nothing is opened until it is asked for."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from bridge.scene.row_groups import read_column
from generator.errors import InputError


@dataclass(frozen=True, slots=True)
class FileBytes:
    """A whole file, or `length` bytes of it from `offset`."""

    file: Path
    offset: int = 0
    length: int | None = None

    @property
    def place(self) -> str | None:
        """Where in the file, in the words of an error message."""
        return None if self.length is None else f"byte {self.offset}"

    def read_bytes(self) -> bytes:
        try:
            with self.file.open("rb") as stream:
                if self.offset + (self.length or 0) > stream.seek(0, 2):
                    raise InputError(f"ends before the {self.length} bytes expected here", self.file, self.place)
                stream.seek(self.offset)
                return stream.read(self.length)
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", self.file) from error


@dataclass(frozen=True, slots=True)
class ParquetCell:
    """One value of a Parquet file. `row` counts from the start of its row group."""

    file: Path
    column: str
    row_group: int
    row: int

    @property
    def place(self) -> str:
        return f"{self.column}, row {self.row} of group {self.row_group}"

    def read_value(self) -> pa.Scalar:
        try:
            return read_column(self.file, self.column, self.row_group)[self.row]
        except (OSError, pa.ArrowException, LookupError) as error:
            raise InputError(f"cannot be read: {error}", self.file, self.place) from error

    def read_bytes(self) -> bytes:
        value = self.read_value().as_py()
        if not isinstance(value, bytes):
            raise InputError("holds no bytes", self.file, self.place)
        return value


@dataclass(frozen=True, slots=True)
class VideoFrame:
    """What a video shows at `index` / its frame rate. It has no bytes of its own."""

    file: Path
    index: int

    @property
    def place(self) -> str:
        return f"frame {self.index}"


Reference = FileBytes | ParquetCell | VideoFrame

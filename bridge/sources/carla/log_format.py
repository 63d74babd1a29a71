"""The packets of a recorder log, as written by `client.start_recorder`."""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from mmap import mmap
from pathlib import Path

import numpy as np

from bridge.sources.carla.actors import CarlaBox, Description
from bridge.sources.carla.axes import CarlaPose
from bridge.sources.carla.weather import PARAMETERS
from generator.errors import InputError

LAST_KNOWN_PACKET = 24
_MAGIC = b"CARLA_RECORDER"
_PACKET = struct.Struct("<BI")
_FRAME_START = struct.Struct("<Qdd")
_BETWEEN_FRAMES = _PACKET.pack(1, 0) + _PACKET.pack(0, _FRAME_START.size)
# Unreal 4 writes vectors in single precision and Unreal 5 in double, under the same version number.
_REALS = ("f", "d")
_VECTOR_PAIRS = tuple(np.dtype([("id", "<u4"), ("values", "<" + real, 6)]) for real in _REALS)
_LIGHTS = np.dtype([("id", "<u4"), ("frozen", "u1"), ("elapsed", "<f4"), ("state", "u1")])


class Kind(IntEnum):
    FRAME_START = 0
    FRAME_END = 1
    ADD = 2
    DELETE = 3
    POSITION = 6
    LIGHT = 7
    BOX = 13
    WEATHER = 24


class _Cursor:
    """Raises `struct.error` at the end of the data."""

    def __init__(self, data: bytes | mmap) -> None:
        self.data, self.at = data, 0

    def take(self, layout: str) -> tuple:
        values = struct.unpack_from("<" + layout, self.data, self.at)
        self.at += struct.calcsize("<" + layout)
        return values

    def text(self) -> str:
        return self.take(f"{self.take('H')[0]}s")[0].decode(errors="replace")


def _carla_poses(values: np.ndarray) -> np.ndarray:
    """A log has centimetres, and roll before pitch and yaw."""
    with np.errstate(invalid="ignore"):
        return values[..., [0, 1, 2, 4, 5, 3]] / np.array([100.0, 100.0, 100.0, 1.0, 1.0, 1.0])


@dataclass(frozen=True)
class Packet:
    kind: int
    file: Path
    offset: int
    body: bytes

    def fault(self, cause: str) -> InputError:
        return InputError(f"damaged: packet {self.kind} {cause}", self.file, f"byte {self.offset}")

    def added(self) -> list[tuple[Description, CarlaPose]]:
        for real in _REALS:
            cursor = _Cursor(self.body)
            try:
                actors = [_added_actor(cursor, real) for _ in range(cursor.take("H")[0])]
            except struct.error:
                continue
            if cursor.at == len(self.body):
                return actors
        raise self.fault("is not a list of actors")

    def deleted(self) -> list[int]:
        return self._records(np.dtype("<u4")).tolist()

    def positions(self) -> dict[int, CarlaPose]:
        records = self._records(*_VECTOR_PAIRS)
        return dict(zip(records["id"].tolist(), _carla_poses(records["values"]).tolist(), strict=True))

    def boxes(self) -> dict[int, CarlaBox]:
        records = self._records(*_VECTOR_PAIRS)
        return {
            actor_id: CarlaBox((x / 100, y / 100, z / 100, 0, 0, 0), (half_x / 50, half_y / 50, half_z / 50))
            for actor_id, (x, y, z, half_x, half_y, half_z) in zip(
                records["id"].tolist(), records["values"].tolist(), strict=True
            )
        }

    def light_states(self) -> dict[int, int]:
        records = self._records(_LIGHTS)
        return dict(zip(records["id"].tolist(), records["state"].tolist(), strict=True))

    def weather(self) -> dict[str, float] | None:
        """None if it lists none, or is laid out otherwise: no release is known to settle this packet's layout."""
        layout = struct.Struct(f"<{len(PARAMETERS)}f")
        count = int.from_bytes(self.body[:2], "little")
        if count == 0 or len(self.body) != 2 + count * layout.size:
            return None
        return dict(zip(PARAMETERS, layout.unpack(self.body[-layout.size :]), strict=True))

    def _records(self, *layouts: np.dtype) -> np.ndarray:
        count = int.from_bytes(self.body[:2], "little")
        for layout in layouts:
            if len(self.body) == 2 + count * layout.itemsize:
                return np.frombuffer(self.body, layout, count, offset=2)
        raise self.fault(f"has {len(self.body)} bytes, which cannot be {count} records")


def _added_actor(cursor: _Cursor, real: str) -> tuple[Description, CarlaPose]:
    actor_id, _, *values, _ = cursor.take(f"IB6{real}I")
    type_id, attributes = cursor.text(), {}
    for _ in range(cursor.take("H")[0]):
        cursor.take("B")
        name = cursor.text()
        attributes[name] = cursor.text()
    return Description(actor_id, type_id, attributes), tuple(_carla_poses(np.array(values)).tolist())


@dataclass(frozen=True)
class LogFrame:
    number: int
    time_s: float
    packets: list[Packet]


def is_log_file(path: Path) -> bool:
    """Tells a recorder log from the many other files that end in .log."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4 + len(_MAGIC))[4:] == _MAGIC


class LogFile:
    def __init__(self, data: bytes | mmap, path: Path) -> None:
        self._data, self._path = data, path
        if data[4 : 4 + len(_MAGIC)] != _MAGIC:
            raise InputError("is not a CARLA recorder log: it does not begin with CARLA_RECORDER", path)
        cursor = _Cursor(data)
        try:
            (version,), _, _, self.town = cursor.take("H"), cursor.text(), cursor.take("q"), cursor.text()
        except struct.error:
            raise InputError("is cut off inside its header", path) from None
        if version != 1:
            raise InputError(f"is a recorder log of version {version}, and only version 1 is known", path)
        self._start = self._whole_bytes = cursor.at

    @property
    def bytes_cut_off(self) -> int:
        """What follows the last whole frame, once `frames` has run to its end."""
        return len(self._data) - self._whole_bytes

    def frames(self) -> Iterator[LogFrame]:
        """Every frame that has its end."""
        data, at, frame, last_s = self._data, self._start, None, -math.inf
        while at + _PACKET.size <= len(data):
            kind, size = _PACKET.unpack_from(data, at)
            end = at + _PACKET.size + size
            if end > len(data) and data.find(_BETWEEN_FRAMES, at) >= 0:
                raise Packet(kind, self._path, at, b"").fault("runs past the end of the file, though frames follow it")
            # A machine that loses power may leave zeros in place of the last of a file.
            if end > len(data) or (kind == size == 0 and not any(data[at:])):
                return
            packet, at = Packet(kind, self._path, at, data[end - size : end]), end
            if kind == Kind.FRAME_START:
                if frame is not None or size != _FRAME_START.size:
                    raise packet.fault("is not the start of a frame")
                number, _, time_s = _FRAME_START.unpack(packet.body)
                if not (math.isfinite(time_s) and time_s >= last_s and number < 2**63):
                    raise packet.fault(f"gives frame {number} the time {time_s:g} s, which does not follow the last")
                frame, last_s = LogFrame(number, time_s, []), time_s
            elif frame is None:
                if kind in list(Kind):
                    raise packet.fault("is outside any frame")
                self._whole_bytes = end
            elif kind == Kind.FRAME_END:
                if size:
                    raise packet.fault("is not the end of a frame")
                self._whole_bytes = end
                yield frame
                frame = None
            else:
                frame.packets.append(packet)

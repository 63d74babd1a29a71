"""The scene folder, format 1. `docs/scenes.md` describes it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ConfigDict, Field, field_validator, model_validator

from bridge.scene import tables
from bridge.scene.capture_tables import CAPTURE_FILES, capture_tables, read_captures
from bridge.scene.lights import Lights
from bridge.scene.model import MAX_FRAMES, Origin, Part, Scene
from bridge.scene.rig import MAX_CAMERAS, Camera, CameraName, LayoutStyle, Pixels, Rig, check_unique_names
from bridge.scene.timing import MAX_FPS
from bridge.scene.weather import UNSTATED, Weather
from generator.config import Config, validate
from generator.errors import InputError
from generator.files import atomic_folder

FORMAT_VERSION = 1
HEADER = "scene.json"
MAX_HEADER_BYTES = 64 << 20
EGO_FILE, BOX_FILE, MAP_FILE, LIGHT_FILE = "ego.parquet", "boxes.parquet", "map.parquet", "lights.parquet"
_FILES = (HEADER, EGO_FILE, BOX_FILE, MAP_FILE)
_OPTIONAL_FILES = (LIGHT_FILE, *CAPTURE_FILES)

_Row3 = tuple[float, float, float]
_Row4 = tuple[float, float, float, float]


class _Open(Config):
    """Other programs may add fields of their own to the format."""

    model_config = ConfigDict(extra="ignore")


class _CameraEntry(_Open):
    name: CameraName
    width: Pixels
    height: Pixels
    intrinsics: tuple[_Row3, _Row3, _Row3]
    ego_from_camera: tuple[_Row4, _Row4, _Row4, _Row4]

    @model_validator(mode="after")
    def _is_a_camera(self) -> Self:
        (fx, skew, _), (below, fy, _), last = self.intrinsics
        if min(fx, fy) <= 0 or skew or below or last != (0, 0, 1):
            raise ValueError("intrinsics must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]] with fx and fy above 0")
        rotation = np.array(self.ego_from_camera)[:3, :3]
        rigid = np.allclose(rotation @ rotation.T, np.eye(3), atol=2e-2) and np.linalg.det(rotation) > 0
        if not rigid or self.ego_from_camera[3] != (0, 0, 0, 1):
            raise ValueError("ego_from_camera is not a rotation and a translation")
        return self


class _WeatherEntry(_Open):
    time_s: float
    weather: Weather


class _Header(_Open):
    format_version: int
    fps: float = Field(gt=0, le=MAX_FPS)
    frames: int = Field(ge=1, le=MAX_FRAMES)
    cameras: list[_CameraEntry] = Field(min_length=1, max_length=MAX_CAMERAS)
    layout_style: LayoutStyle = "nuscenes"
    weather: tuple[_WeatherEntry, ...] = Field(default=(_WeatherEntry(time_s=0, weather=Weather()),), min_length=1)
    absent: tuple[Part, ...] = ()

    @field_validator("format_version")
    @classmethod
    def _known_version(cls, version: int) -> int:
        if version != FORMAT_VERSION:
            raise ValueError(f"this release reads format {FORMAT_VERSION}, not {version}")
        return version

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        check_unique_names([camera.name for camera in self.cameras])
        starts = [entry.time_s for entry in self.weather]
        if starts[0] != 0 or starts != sorted(starts):
            raise ValueError("the time_s of weather entries must rise from 0")
        return self


def header_text(
    fps: float, frames: int, rig: Rig, weather: Sequence[tuple[float, Weather]], file: Path, absent: Sequence[Part] = ()
) -> str:
    """The content of `scene.json`, checked as it will be when it is read."""
    cameras = [
        {**vars(camera), "intrinsics": camera.intrinsics.tolist(), "ego_from_camera": camera.ego_from_camera.tolist()}
        for camera in rig.cameras
    ]
    fields = {
        "format_version": FORMAT_VERSION,
        "fps": fps,
        "frames": frames,
        "cameras": cameras,
        "layout_style": rig.style,
        "weather": [{"time_s": start, "weather": sky} for start, sky in weather],
        "absent": absent,
    }
    return validate(_Header, fields, file).model_dump_json(indent=1) + "\n"


def write_scene(scene: Scene, folder: str | Path, overwrite: bool = False) -> None:
    """Stores `scene` in a new folder, which appears whole or not at all."""
    header = header_text(scene.fps, scene.frames, scene.rig, scene.weather, Path(folder) / HEADER, scene.origin.absent)
    with atomic_folder(Path(folder), HEADER, overwrite, owned=_OPTIONAL_FILES) as staged:
        (staged / HEADER).write_text(header, encoding="utf-8")
        pq.write_table(tables.ego_table(scene.time_s, scene.ego, scene.source_frame), staged / EGO_FILE)
        pq.write_table(tables.box_table(scene.boxes, scene.time_s), staged / BOX_FILE)
        pq.write_table(tables.map_table(scene.map), staged / MAP_FILE)
        if len(scene.lights):
            pq.write_table(tables.light_table(scene.lights), staged / LIGHT_FILE)
        if scene.captures:
            for name, table in capture_tables(scene.captures, scene.rig).items():
                pq.write_table(table, staged / name)


def read_scene(folder: str | Path) -> Scene:
    """The scene in a folder, checked in full."""
    files = header_file, ego_file, box_file, map_file = tuple(Path(folder) / name for name in _FILES)
    header = validate(_Header, read_json(header_file), header_file)
    time_s, ego, source_frame = tables.read_ego(_read_table(ego_file), header.frames)
    boxes = tables.read_boxes(_read_table(box_file), time_s)
    light_file = Path(folder) / LIGHT_FILE
    has_lights = light_file.exists()
    cameras = tuple(
        Camera(entry.name, entry.width, entry.height, np.array(entry.intrinsics), np.array(entry.ego_from_camera))
        for entry in header.cameras
    )
    rig, ego_name = Rig(cameras, header.layout_style), next(iter(boxes.name[boxes.is_ego]), None)
    optional = [file for name in _OPTIONAL_FILES if (file := Path(folder) / name).exists()]
    captures = read_captures(Path(folder), _read_table, header.frames, rig)
    weather = tuple((entry.time_s, entry.weather) for entry in header.weather)
    if captures and "weather" not in header.model_fields_set:
        weather = ((0.0, UNSTATED),)
    return Scene(
        fps=header.fps,
        time_s=time_s,
        ego=ego,
        boxes=boxes,
        rig=rig,
        map=tables.read_map(_read_table(map_file)),
        weather=weather,
        origin=Origin((*files, *optional), ego_name, absent=header.absent),
        lights=tables.read_lights(_read_table(light_file), header.frames) if has_lights else Lights.empty(),
        source_frame=source_frame,
        captures=captures,
    )


def read_json(path: Path, limit_bytes: int = MAX_HEADER_BYTES) -> Any:
    """The plain data in a JSON file."""
    try:
        if path.stat().st_size > limit_bytes:
            raise InputError(f"larger than the limit of {limit_bytes >> 20} MiB", path)
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from error
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error.msg}", path, error.lineno) from error
    except UnicodeDecodeError as error:
        raise InputError("not UTF-8 or UTF-16 text", path, f"byte {error.start}") from error
    except RecursionError as error:
        raise InputError("nested too deeply", path) from error


def _read_table(path: Path) -> tables.Columns:
    if not path.is_file():
        raise InputError("missing from the scene folder", path)
    try:
        return tables.Columns(pq.ParquetFile(path).read(), path)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"not a readable Parquet file: {error}", path) from error

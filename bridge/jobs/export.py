"""What `convert --to FORMAT` was asked to export, and whether that can be done."""

from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

from bridge.exports.clip import Clip
from bridge.jobs.formats import WITH_PICTURES, Format
from bridge.jobs.gathering import clip_of_folder, clip_of_scene
from bridge.jobs.output import Output, file_hash, log
from bridge.jobs.ownership import RUN_FILE, SCENE_FOLDER, VIDEO_FOLDER
from bridge.jobs.source import SourceOptions
from bridge.loading import is_dataset_source
from bridge.scene import Scene
from bridge.scene.adherence_file import ADHERENCE_FILE
from bridge.scene.folder import read_scene
from bridge.sources.datasets import open_dataset
from bridge.sources.datasets.base import choose_scene
from generator.errors import InputError


@dataclass(frozen=True)
class Request:
    to: Format
    source: Path
    """As `find_source` gives it, in full."""
    options: SourceOptions
    skip_flagged: bool

    @property
    def rendered(self) -> Path | None:
        """The output folder with video whose scene the source is."""
        home = self.source.parent
        return home if self.source.name == SCENE_FOLDER and (home / VIDEO_FOLDER).is_dir() else None

    def is_added_to(self, target: Path) -> bool:
        """Whether the target is the source's own output folder, and its scene stays as it is."""
        if self.source != target.resolve() / SCENE_FOLDER:
            return False
        is_same = not self._change() and self.options.get("seconds") is None
        return bool(self.rendered) or (is_same and (target / RUN_FILE).is_file())

    def check(self, target: Path) -> None:
        """Refuses what would part a video from its labels."""
        if self.skip_flagged and not self.rendered:
            raise InputError("is not a folder with video, and --skip-flagged applies only to those", self.source)
        meets_video = self.to in WITH_PICTURES or self.skip_flagged or self.is_added_to(target)
        if self.rendered and meets_video and (option := self._change()):
            advice = f"render again with {option}, or convert the folder to a plain scene first"
            raise InputError(f"its video does not show the scene that {option} makes; {advice}", self.rendered)

    def write(self, scene: Scene, output: Output, progress: bool) -> None:
        """Adds the export of the source's `scene` to the output, and says what it holds."""
        clip, has_pictures, notes = self._clip(scene), self.to in WITH_PICTURES, []
        hashes = {file.name: _hash_of(file) for file in clip.footage.first_files} if has_pictures else {}
        clip = replace(clip, marks=(*clip.marks, *hashes.items()))
        if has_pictures:
            notes.append(f"The pictures are {clip.footage.about}.")
        if left_out := (~clip.kept).nonzero()[0].tolist():
            notes.append(f"Left out as flagged: {len(left_out):,} of {scene.frames:,} frames.")
        (folder := output.folder / self.to).mkdir()
        with output.timed(self.to):
            notes += import_module(f"bridge.exports.{self.to}").write(clip, folder, progress)
        for note in notes:
            log.info(note)
        about: dict[str, object] = {"frames": scene.frames, "pictures": clip.footage.kind if has_pictures else None}
        about |= {"videos": hashes} if clip.footage.kind == "video" else {}
        output.record.setdefault("exports", {})[str(self.to)] = about | {"left_out": left_out, "notes": notes}

    def inputs(self) -> list[Path]:
        """What the export depends on beside its scene, by which a batch tells that it is out of date."""
        if self.source.name != SCENE_FOLDER:
            return []
        home = self.source.parent
        files = [home / RUN_FILE, *[home / ADHERENCE_FILE] * self.skip_flagged]
        if self.to in WITH_PICTURES:
            files += sorted([*home.glob(f"{VIDEO_FOLDER}/*.mp4"), *home.glob("labels/*.parquet")])
        return [file for file in files if file.is_file()]

    def _change(self) -> str | None:
        """The first option under which the scene is another than the video's."""
        changed = [name for name in ("rig", "map", "weather") if self.options.get(name) is not None]
        if (fps := self.options.get("fps")) is not None and fps != read_scene(self.source).fps:
            changed.append("fps")
        return f"--{changed[0]}" if changed else None

    def _clip(self, scene: Scene) -> Clip:
        source = self.source
        if self.rendered and not self._change():
            return clip_of_folder(scene, self.rendered, self.to in WITH_PICTURES, self.skip_flagged)
        if is_dataset_source(source):
            drive = choose_scene(open_dataset(source), self.options.get("scene"), source)
            return clip_of_scene(scene, drive, drive)
        name = source.parent.name if source.name == SCENE_FOLDER else source.name if source.is_dir() else source.stem
        parameters = tuple((key, str(value)) for key, value in (self.options.get("parameters") or {}).items())
        return replace(clip_of_scene(scene, name), marks=parameters)


def _hash_of(file: Path) -> str:
    try:
        return file_hash(file)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", file) from error

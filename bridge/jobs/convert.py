"""`simreal convert`: a source becomes a scene folder and what can be made of it without a model."""

from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from bridge.jobs.formats import EXPORTS, WITH_FRAMES, WITH_PICTURES, Format
from bridge.jobs.output import Output, file_hash, log, output_folder, write_run
from bridge.jobs.ownership import RUN_FILE, SCENE_FOLDER, VIDEO_FOLDER, make_way, owned_entries
from bridge.jobs.source import SourceOptions, load_into
from bridge.loading import find_source, load
from bridge.scene import Scene
from bridge.scene.folder import read_json, read_scene
from generator.errors import InputError
from generator.files import atomic_folder

if TYPE_CHECKING:
    from bridge.exports.clip import Clip


def convert(
    source: str | Path,
    out: str | Path,
    *,
    to: str = Format.SCENE,
    skip_flagged: bool = False,
    overwrite: bool = False,
    progress: bool = False,
    **options: Unpack[SourceOptions],
) -> dict[str, Any]:
    """Fills the folder `out` and returns its `run.json`. `options` are those of `bridge.load`.

    An export of a folder with video into that same folder is added to it. `skip_flagged` leaves out the frames that
    the folder's `adherence.json` flags.
    """
    check_format(to, skip_flagged)
    path, target = find_source(source).resolve(), Path(out).expanduser()
    _check_not_replaced(path, target)
    home = path.parent if to in EXPORTS and path.name == SCENE_FOLDER else None
    has_video = home is not None and (home / VIDEO_FOLDER).is_dir()
    rendered = home if has_video and _shows(path, to, skip_flagged, options) else None
    if skip_flagged and not rendered:
        raise InputError("is not a folder with video, and --skip-flagged applies only to those", path)

    def export(output: Output, scene: Scene) -> None:
        with output.timed(to):
            _export(output, Format(to), _gather(scene, path, rendered, skip_flagged, options), progress)

    if has_video and home == target.resolve():
        with atomic_folder(target, RUN_FILE, overwrite) as staged:
            record = read_json(target / RUN_FILE)
            export(output := Output(staged, record), load(source, **options))
            for message in make_way(staged, target, owned_entries(target)):
                output.warn(message)
            write_run(staged, record | {"files": sorted({*record.get("files", ()), to})})
        return record
    settings = {"source": source, "to": to, **({"skip_flagged": True} if skip_flagged else {}), **options}
    with output_folder(out, "convert", settings, overwrite) as output:
        scene = load_into(output, source, options)
        if to in EXPORTS:
            export(output, scene)
        elif to == Format.PREVIEW:
            _preview(output, scene, progress)
    return output.record


def check_format(to: str, skip_flagged: bool) -> None:
    """Refuses what can be told without a source."""
    if to not in list(Format):
        raise InputError(f"{to!r} is not one of {', '.join(Format)}", place="to")
    if skip_flagged and to not in WITH_FRAMES:
        raise InputError(f"applies to {', '.join(WITH_FRAMES)}, not to {to}", place="--skip-flagged")
    if to == Format.RERUN and not find_spec("rerun"):
        raise InputError("needs Rerun's SDK: pip install 'simreal[rerun]'", place="--to rerun")


def _check_not_replaced(source: Path, target: Path) -> None:
    """A scene that was read from an export refers to that export's pictures."""
    for name in owned_entries(target).intersection(EXPORTS):
        if source.is_relative_to((target / name).resolve()):
            raise InputError(
                f"holds the source in {name}/, which the result would replace; choose another folder", target
            )


def _shows(scene_folder: Path, to: str, skip_flagged: bool, options: SourceOptions) -> bool:
    """Whether the video beside a scene still shows it under these options. If that matters, it must."""
    changed = [name for name in ("rig", "map", "weather") if options.get(name) is not None]
    if options.get("fps") is not None and options["fps"] != read_scene(scene_folder).fps:
        changed.append("fps")
    if changed and (to in WITH_PICTURES or skip_flagged):
        advice = f"render again with --{changed[0]}, or convert the folder to a plain scene first"
        raise InputError(f"its video would not show the scene that --{changed[0]} makes; {advice}", scene_folder.parent)
    return not changed


# The two below import late because the drawing code takes longer to load than most scenes take to convert.
def _preview(output: Output, scene: Scene, progress: bool) -> None:
    from bridge.exports.preview import write_preview
    from bridge.projection.projector import DEFAULT_SIZE

    with output.timed("preview"):
        write_preview(scene, output.folder, progress)
    output.record["size"] = DEFAULT_SIZE


def _gather(scene: Scene, path: Path, rendered: Path | None, skip_flagged: bool, options: SourceOptions) -> "Clip":
    from bridge.exports.gathering import Rendered, clip_of_scene

    if rendered:
        folder = Rendered(rendered)
        return replace(folder.clip(scene, skip_flagged), marks=tuple(map(file_hash, folder.videos(scene))))
    name = path.parent.name if path.name == SCENE_FOLDER else path.name if path.is_dir() else path.stem
    clip = clip_of_scene(scene, options.get("scene") or name, options.get("scene"))
    return replace(clip, marks=tuple(f"{key}={value}" for key, value in (options.get("parameters") or {}).items()))


def _export(output: Output, to: Format, clip: "Clip", progress: bool) -> None:
    (folder := output.folder / to).mkdir()
    notes, has_pictures = [], to in WITH_PICTURES
    if has_pictures:
        notes.append(f"The pictures are {clip.footage.about}.")
    if left_out := (~clip.kept).nonzero()[0].tolist():
        notes.append(f"Left out the {len(left_out):,} of {clip.scene.frames:,} frames that are flagged.")
    notes += import_module(f"bridge.exports.{to}").write(clip, folder, progress)
    for note in notes:
        log.info(note)
    pictures = clip.footage.kind if has_pictures else None
    about = {"frames": clip.scene.frames, "pictures": pictures, "left_out": left_out, "notes": notes}
    output.record.setdefault("exports", {})[str(to)] = about

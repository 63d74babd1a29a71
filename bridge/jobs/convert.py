"""`simreal convert`: a source becomes a scene folder and what can be made of it without a model."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any, Unpack

from bridge.jobs.formats import EXPORTS, WITH_FRAMES, Format
from bridge.jobs.output import added_to, output_folder
from bridge.jobs.ownership import owned_entries
from bridge.jobs.source import SourceOptions, load_into
from bridge.loading import find_source, load
from generator.errors import InputError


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

    An export of an output folder into that same folder is added to it. `skip_flagged` leaves out the frames that
    the folder's `adherence.json` flags.
    """
    check_format(to, skip_flagged)
    path, target, request = find_source(source).resolve(), Path(out).expanduser(), None
    _check_not_replaced(path, target)
    # The imports are late because the drawing code takes longer to load than most scenes take to convert.
    if to in EXPORTS:
        from bridge.jobs.export import Request

        (request := Request(Format(to), path, options, skip_flagged)).check(target)
        if request.is_added_to(target):
            with added_to(target, overwrite) as output:
                request.write(load(source, **options), output, progress)
            return output.record
    settings = {"source": source, "to": to, **({"skip_flagged": True} if skip_flagged else {}), **options}
    with output_folder(out, "convert", settings, overwrite) as output:
        scene = load_into(output, source, options)
        if request:
            request.write(scene, output, progress)
            output.add_inputs(request.inputs())
        elif to == Format.PREVIEW:
            from bridge.exports.preview import write_preview
            from bridge.projection.projector import DEFAULT_SIZE

            with output.timed("preview"):
                write_preview(scene, output.folder, progress)
            output.record["size"] = DEFAULT_SIZE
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
    """A scene that is read from an export refers to that export's pictures."""
    for name in owned_entries(target).intersection(EXPORTS):
        if source.is_relative_to((target / name).resolve()):
            raise InputError(f"holds the source in {name}/, which would be replaced; choose another folder", target)

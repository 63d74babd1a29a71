"""`simreal convert`: a source becomes a scene folder and what can be made of it without a model."""

from pathlib import Path
from typing import Any, Unpack

from bridge.jobs.formats import Format
from bridge.jobs.output import output_folder
from bridge.jobs.source import SourceOptions, load_into
from generator.errors import InputError


def convert(
    source: str | Path,
    out: str | Path,
    *,
    to: str = Format.SCENE,
    overwrite: bool = False,
    progress: bool = False,
    **options: Unpack[SourceOptions],
) -> dict[str, Any]:
    """Fills the folder `out` and returns its `run.json`. `options` are those of `bridge.load`."""
    if to not in list(Format):
        raise InputError(f"{to!r} is not one of {', '.join(Format)}", place="to")
    with output_folder(out, "convert", {"source": source, "to": to, **options}, overwrite) as output:
        scene = load_into(output, source, options)
        # Imported here because the drawing code takes longer to load than most scenes take to convert.
        if to == Format.PREVIEW:
            from bridge.exports.preview import write_preview

            with output.timed("preview"):
                write_preview(scene, output.folder, progress)
        elif to == Format.CONDITIONS:
            from bridge.exports.conditions import write_conditions

            with output.timed("conditions"):
                write_conditions(scene, output.folder / "conditions", progress)
    return output.record

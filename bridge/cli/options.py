"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from bridge.jobs.formats import Format
from generator.errors import InputError

Source = Annotated[
    str,
    Argument(
        metavar="SOURCE",
        help="A .xosc file, a CARLA .log, a scene or output folder, a data set, or a library scenario's name.",
    ),
]
Out = Annotated[Path, Option("--out", "-o", metavar="DIR", help="The output folder.", readable=False)]
Scene = Annotated[
    str | None, Option("--scene", metavar="NAME", help="One scene of a data set; needed only if it has several.")
]
Rig = Annotated[
    str | None,
    Option(
        "--rig",
        metavar="NAME|FILE",
        help="nuscenes, waymo, av2, front, front3 or a YAML file. Default: the source's own, or nuscenes.",
    ),
]
Seconds = Annotated[float | None, Option("--seconds", metavar="S", help="End here, or at the source's end if sooner.")]
Fps = Annotated[float | None, Option("--fps", metavar="N", help="Frames a second (default 10).")]
Map = Annotated[Path | None, Option("--map", metavar="FILE.xodr", help="Use this road network.")]
Ego = Annotated[str | None, Option("--ego", metavar="NAME", help="The entity that carries the cameras.")]
Weather = Annotated[
    str | None,
    Option(
        "--weather",
        metavar="NAMES|FILE",
        help="day, sunset, night; clear, cloudy, overcast, rain, fog, snow. Combine as night,rain. Or a YAML file.",
    ),
]
Set = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Override a scenario's parameter. Repeatable.")
]
EgoDriver = Annotated[
    Literal["none", "follow"],
    Option(
        "--ego-driver", help="follow: the ego keeps its lane and its distance where the scenario does not drive it."
    ),
]
To = Annotated[Format, Option("--to", case_sensitive=False, help="What to write beside the scene.")]
Model = Annotated[
    str,
    Option(
        "--model",
        metavar="M",
        help="auto, unimlvg, ctsd35, streaming, draft (any CPU; not realistic), a folder or a YAML file.",
    ),
]
Preset = Annotated[
    Literal["exact", "fast"] | None,
    Option("--preset", case_sensitive=False, help="exact (the default), or fast: an approximation with less work."),
]
Accelerate = Annotated[
    list[str] | None,
    Option("--accelerate", metavar="compile|graphs|fp8", help="Not yet run on a GPU, so off by default. Repeatable."),
]
Verify = Annotated[bool, Option("--verify", help="Check with a detector that the video shows what the labels say.")]
Detector = Annotated[str | None, Option("--detector", metavar="NAME|FILE", help="The detector of --verify.")]
VerifyEvery = Annotated[int | None, Option("--verify-every", metavar="N", help="Verify only every N-th frame.")]
MinAdherence = Annotated[float | None, Option("--min-adherence", metavar="0..1", help="Flag a clip that scores less.")]
Retries = Annotated[
    int, Option("--retries", metavar="N", help="Make a flagged clip again, with up to N other seeds; keep the best.")
]
Prompt = Annotated[str | None, Option("--prompt", metavar="TEXT", help="The surroundings, in your own words.")]
Reference = Annotated[
    Path | None,
    Option(
        "--reference",
        metavar="DIR",
        help="Continue real frames: <camera>.png, or up to three <camera>/*.png. `recorded`: a data set's own.",
    ),
]
Video = Annotated[
    Path | None,
    Option(
        "--video",
        metavar="DIR",
        help="Restyle videos: <camera>.mp4, or an output folder. `recorded`: a data set's own.",
    ),
]
Shift = Annotated[
    float | None, Option("--shift", metavar="METRES", help="Drive that far to the left; negative is to the right.")
]
Strength = Annotated[
    float | None, Option("--strength", metavar="0..1", help="How far --video is changed (default 0.8).")
]
Sim = Annotated[str, Option("--sim", metavar="builtin|carla", help="What plays a scenario.")]
Host = Annotated[str, Option("--host", metavar="H", help="Where CARLA runs.")]
Port = Annotated[int, Option("--port", metavar="P", help="CARLA's port.")]
Timeout = Annotated[float, Option("--timeout", metavar="S", help="How long to wait for CARLA, a tick or the ego.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result in the output folder.")]


def played(
    seconds: float | None,
    fps: float | None,
    map: Path | None,
    ego: str | None,
    assignments: list[str] | None,
    driver: str,
) -> dict[str, Any]:
    """The keywords of `bridge.load` that say how a source is played."""
    chosen = {"seconds": seconds, "fps": fps, "map": map, "ego": ego}
    return chosen | {"parameters": _parameters(assignments), "ego_driver": driver}


def _parameters(assignments: list[str] | None) -> dict[str, str] | None:
    """The values of `--set`, by name."""
    values: dict[str, str] = {}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not (name := name.strip().removeprefix("$")) or not equals:
            raise InputError(f"{assignment!r} is not NAME=VALUE", place="--set")
        if values.setdefault(name, value) != value:
            raise InputError(f"{name} is given as both {values[name]!r} and {value!r}", place="--set")
    return values or None

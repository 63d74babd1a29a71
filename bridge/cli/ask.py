"""`simreal ask` and `simreal eval answers`."""

import math
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bridge
from bridge.cli import options
from bridge.cli.evaluate import Out, Overwrite
from bridge.cli.table import print_table, printable
from generator.understanding import DEFAULT_FOLDER

Assistant = Annotated[Path, Option(metavar="DIR", help="A finished run of `simreal train ask` or `ask-draft`.")]


def ask(
    source: Annotated[
        str, Argument(metavar="SOURCE", help="A data set with LiDAR, an output with depth, or a reconstruction.")
    ],
    question: Annotated[
        str, Argument(metavar="QUESTION", help='Or a request, such as "shift 2 m left" or "one second later".')
    ],
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="DIR", help="Generate a request's view here.", readable=False)
    ] = None,
    assistant: Assistant = DEFAULT_FOLDER,
    at: Annotated[float | None, Option(metavar="S", help="The instant to ask about (default: the last).")] = None,
    camera: Annotated[
        str | None, Option(metavar="NAME", help="Read one view. Default: those named as <NAME>, or all.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="M", help="The generator. Default: the assistant's own, or draft-shift.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Of the generated view.")] = 0,
    scene: options.Scene = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Ask a trained assistant about a recorded scene, or for a view of it."""
    reply = bridge.ask(
        source,
        question,
        out,
        assistant=assistant,
        at=at,
        camera=camera,
        model=model,
        seed=seed,
        scene=scene,
        overwrite=overwrite,
        progress=True,
    )
    print("\n".join(map(printable, reply["answer"].splitlines())))
    if target := reply.get("target"):
        (ahead, left, _), (w, _, _, z) = target["position"], target["rotation"]
        turn = math.degrees(2 * math.atan2(z, w))
        print(f"Target after {target['later_s']:g} s: {ahead:.1f} m ahead, {left:.1f} m left, turned {turn:.0f}° left")
        print(f"Wrote {out / 'surround.mp4'}, {out / 'report.html'}" if out else "-o DIR generates that view.")


def answers(
    data: Annotated[
        Path | None,
        Argument(metavar="[DATA]", help="Records, a labelled data set or outputs. Default: unseen previews."),
    ] = None,
    out: Out = None,
    assistant: Assistant = DEFAULT_FOLDER,
    split: Annotated[str | None, Option(metavar="NAME", help="Of a data set.")] = None,
    previews: Annotated[int, Option(metavar="N", help="Scenes to make, without DATA.")] = 100,
    questions: Annotated[int | None, Option(metavar="N", help="The most for each task (default all).")] = None,
    seed: Annotated[int, Option(metavar="N", help="Chooses the questions and shuffles the Gaussians.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """An assistant's answers, beside those with shuffled Gaussians and with none."""
    result = bridge.evaluate_answers(
        data,
        out,
        assistant=assistant,
        split=split,
        previews=previews,
        questions=questions,
        seed=seed,
        overwrite=overwrite,
        progress=True,
    )
    rows = [["Task", "Questions", "Figure", "Model", "Shuffled", "Baseline", "Model - shuffled", "Model - baseline"]]
    for task, scores in result["tasks"].items():
        rows += _rows(task, scores)
    print_table(rows)
    print("The baseline is the commonest answer, or constant velocity. Intervals are 95%, over scenes.")


def _rows(task: str, scores: dict[str, Any]) -> list[list[str]]:
    figures, rows = scores["figures"], []
    others = "shuffled", list(figures)[-1]
    for name in figures["model"]:
        values = (figures.get(who, {}).get(name) for who in ("model", *others))
        rows.append(["", "", name, *("-" if value is None else f"{value:.3f}" for value in values), "", ""])
    gaps = (scores["model_minus"].get(who) for who in others)
    rows[0][:2] = task, f"{scores['questions']:,}"
    rows[0][-2:] = ("{value:+.3f} ({low:+.3f} to {high:+.3f})".format(**gap) if gap else "-" for gap in gaps)
    return rows

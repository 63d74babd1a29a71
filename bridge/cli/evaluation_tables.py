"""What the `simreal eval` commands print."""

from typing import Any

from bridge.cli.table import counted, print_table, printable

_MOST_CURVE_ROWS, _MOST_OBJECT_ROWS = 20, 8
_LEFT_OUT = {
    "small": "too small",
    "hidden": "hidden",
    "truncated": "cut off",
    "category": "of no class of the detector",
}


def print_scores(result: dict[str, Any]) -> None:
    rows = [["Score", "Backbone", "Value", "Real", "Generated", ""]]
    for score in result["scores"].values():
        counts = [f"{score[side]:,}" for side in ("real", "generated")]
        flag = "too few samples" if score["too_few"] else ""
        rows.append([score["metric"], score["backbone"], _cell(score["value"], ".2f"), *counts, flag])
    print_table(rows)


def print_consistency(result: dict[str, Any]) -> None:
    rows = [["Cameras", "Overlap", "Textured", "Match", "Chance", "Colour difference"]]
    for pair in (*result["pairs"], {"cameras": [f"All, {counted(len(result['frames']), 'frame')}"], **result["all"]}):
        shares = [_cell(pair.get(key), ".0%") for key in ("overlap", "textured", "match", "chance")]
        rows.append([" + ".join(pair["cameras"]), *shares, _cell(pair["color_difference"], ".1f")])
    print_table(rows)
    print(printable(f"No overlap: {', '.join(' + '.join(pair) for pair in result['no_overlap']) or 'none'}"))


def print_drift(result: dict[str, Any]) -> None:
    figures, curve = result["figures"], result["curve"]
    rows = [["Time", *(name.replace("_", " ").replace("color", "colour").capitalize() for name in figures)]]
    for point in curve[:: -(-len(curve) // _MOST_CURVE_ROWS)]:
        rows.append([f"{point['time_s']:.1f} s", *(f"{point[name]:.3f}" for name in figures)])
    for key, form in (("first", ".3f"), ("last", ".3f"), ("change", "+.1%")):
        title = "Change" if key == "change" else f"{key.capitalize()} {result['settings']['span']:g} s"
        rows.append([title, *(_cell(one[key], form) for one in figures.values())])
    print_table(rows)
    if result["backbone"]:
        print(f"Features: {printable(result['backbone'])}")


def print_adherence(result: dict[str, Any]) -> None:
    overall, rows = result["overall"], [["", "Labels", "Drawn", "Missed", "Invented", "Recall", "Precision", "AP"]]
    for name, figures in (*result["groups"].items(), ("All", overall)):
        counts = [f"{figures[key]:,}" for key in ("labels", "drawn", "missed", "invented")]
        rows.append([name, *counts, *(_cell(figures[key], ".2f") for key in ("recall", "precision", "ap"))])
    print_table(rows)
    if missed := [one for one in result["objects"] if one["missed"]]:
        rows = [
            [one["name"], one["track"], one["category"], f"{one['missed']:,} of {one['labels']:,}"] for one in missed
        ]
        print()
        print_table([["Object", "Track", "Category", "Missed"], *rows[:_MOST_OBJECT_ROWS]])
        if len(rows) > _MOST_OBJECT_ROWS:
            print(f"and {len(rows) - _MOST_OBJECT_ROWS:,} more")
    print()
    if left_out := [f"{count:,} {words}" for cause, words in _LEFT_OUT.items() if (count := result["left_out"][cause])]:
        print(f"Labels left out: {', '.join(left_out)}")
    if result["segmenter"]:
        print(f"Road IoU {_cell(overall['road_iou'], '.2f')}, vehicle IoU {_cell(overall['vehicle_iou'], '.2f')}")
    verdict = f"{'flagged: below' if result['flagged'] else 'threshold'} {result['threshold']:g}"
    print(
        f"Score {_cell(result['score'], '.2f')} ({verdict}) on {counted(result['pictures'], 'picture')}, "
        f"by {printable(result['detector'])}; {counted(len(result['flagged_frames']), 'frame')} flagged"
    )


def print_presets(result: dict[str, Any]) -> None:
    judged = ("score", "recall", "precision") if result["detector"] else ()
    rows = [["Preset", "Seconds", "Steps", *("Adherence" if key == "score" else key.capitalize() for key in judged)]]
    for name, run in result["presets"].items():
        figures = (_cell(run["adherence"][key], ".2f") for key in judged)
        rows.append(
            [" + ".join([name, *run["accelerate"]]), f"{run['seconds']:.1f}", run["sampling"]["steps"], *figures]
        )
    clip = f"{counted(result['frames'], 'frame')} of {counted(result['views'], 'view')}"
    print(f"Model {printable(result['model'])} on {result['presets']['exact']['device']}, {clip}")
    print_table(rows)
    psnr, worst = (_cell(result[key], ".1f") for key in ("psnr_db", "worst_frame_psnr_db"))
    change = f"PSNR {psnr} dB, {worst} dB in the worst frame" if result["psnr_db"] else "the frames are the same"
    print(f"Speed-up {result['speed_up']:.2f}; {change}")


def _cell(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)

"""Redraws the pictures and rewrites the tables of library.md: `python -m docs.draw_library`."""

from pathlib import Path

import numpy as np
from lxml import etree
from PIL import Image, ImageDraw, ImageFont

from bridge.projection.preview import Preview
from tests.scenarios.measures import CASES, LIBRARY, Run, declared_parameters, play

PAGE = Path(__file__).with_name("library.md")
PICTURES = PAGE.parent / "images" / "library"
MARKER = "<!-- The rest of this page is written by draw_library.py. -->"
SIZE = (512, 288)
COLUMNS = 3


def picture(run: Run) -> Image.Image:
    """The critical moment, from the camera that sees most of the hazard."""
    frame = run.critical_frame
    view = int(run.pixels(frame).argmax())
    image = Image.fromarray(Preview(run.scene, SIZE).color(frame)[view])
    label = f"Shaded preview, no model: {run.name}, {run.scene.rig.cameras[view].name}, {run.scene.time_s[frame]:g} s"
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, 0, SIZE[0], 18), fill="black")
    pen.text((5, 2), label, fill="white", font=ImageFont.load_default(12))
    return image


def event_row(run: Run) -> list[str]:
    root = etree.parse(LIBRARY / f"{run.name}.xosc")
    seconds = run.time_to_collision.min()
    return [
        f"`{run.name}`",
        str(root.xpath("string(FileHeader/@description)")),
        Path(str(root.xpath("string(RoadNetwork/LogicFile/@filepath)"))).stem,
        f"{run.scene.time_s[-1]:g} s",
        f"{run.gap.min():.2f} m",
        f"{seconds:.2f} s" if np.isfinite(seconds) else "none",
    ]


def parameter_row(name: str) -> list[str]:
    parameters = declared_parameters(name).items()
    return [
        f"`{name}`",
        ", ".join(f"`{key}` {value:g} ({low:g} to {high:g})" for key, (value, low, high) in parameters),
    ]


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def tables() -> str:
    """What follows the marker."""
    events = [event_row(play(name)) for name in CASES]
    images = [f"![Preview of {name}](images/library/{name}.jpg)" for name in CASES]
    sections = {
        "Cases": table(["Name", "Event", "Map", "Length", "Least gap", "Least time to collision"], events),
        "Pictures": table([""] * COLUMNS, [images[at : at + COLUMNS] for at in range(0, len(images), COLUMNS)]),
        "Parameters": table(["Name", "Default and range"], [parameter_row(name) for name in CASES]),
    }
    return "".join(f"\n\n## {title}\n\n{body}" for title, body in sections.items()) + "\n"


def main() -> None:
    PICTURES.mkdir(parents=True, exist_ok=True)
    for name in CASES:
        picture(play(name)).save(PICTURES / f"{name}.jpg", quality=85, optimize=True)
    introduction = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    PAGE.write_text(introduction + MARKER + tables(), encoding="utf-8")


if __name__ == "__main__":
    main()

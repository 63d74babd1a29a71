"""An output whose every picture spells its frame number, and whose geometry can be worked out by hand."""

import csv
import json
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from playwright.sync_api import expect

from bridge.exports.video import RigVideos
from bridge.jobs.output import output_folder
from bridge.scene import Poses, Rig
from bridge.scene.poses import quaternion_from_euler
from bridge.scene.rig import CameraConfig
from tests.bridge.browsing import pixels
from tests.bridge.builders import box, element, rectangle, scene_of

SIZE, FRAMES, BITS = (320, 192), 40, 8
EAST, NORTH = 5_000_000.25, -3_000_000.5
FRONT, REAR = "front", "rear cam"
MARKUP = ["<script>alert(1)</script>", "</script><!--", "<img src=x onerror=alert(1)>", "=cmd()|' /C calc'!A0"]
CAR, WHITE, MISSED, INVENTED = (110, 168, 254), (255, 255, 255), (255, 82, 82), (255, 159, 28)


def rig():
    """At `SIZE` the focal length is 160 pixels. The cameras are 1 m above the ego's origin."""
    lens = {"width": 640, "height": 384, "fov_deg": 90, "position": (0, 0, 1)}
    return Rig((CameraConfig(name=FRONT, **lens).build(), CameraConfig(name=REAR, yaw_deg=180, **lens).build()))


def left_m(frame):
    return 4 - 0.2 * frame


def crossing(frames=FRAMES, fps=10.0):
    """Far from the world's origin, the ego drives north at 10 m/s. A car 4 x 2 x 2 m keeps its tail 10 m ahead and
    drifts from left to right, and a line runs 2 m to the right. A truck 10 m behind hides a walker."""
    north = NORTH + 10 * np.arange(frames) / fps
    rows = []
    for frame, y in enumerate(north):
        at = {"frame": frame, "yaw": np.pi / 2}
        rows += [box(EAST - left_m(frame), y + 12, size=(4, 2, 2), track="car", **at)]
        rows += [box(EAST, y + 1, track="ego", is_ego=True, **at)]
        rows += [box(EAST, y - 10, size=(1, 2, 2), category="truck", track="near", **at)]
        rows += [box(EAST, y - 25, size=(1, 1, 1.8), category="pedestrian", track="hidden", **at)]
    line = element("marking", [(EAST + 2, NORTH - 100), (EAST + 2, NORTH + 200)], "solid", closed=False)
    lane = rectangle("lane", EAST - 6, EAST + 6, NORTH - 100, NORTH + 200, "driving")
    ego = Poses(np.column_stack([north * 0 + EAST, north, north * 0]), quaternion_from_euler(north * 0 + np.pi / 2))
    return replace(scene_of(rows, [line, lane], frames=frames, fps=fps, rig=rig()), ego=ego)


def numbered(number, size=SIZE):
    """Black, with the number's bits along the top."""
    picture = np.zeros((size[1], size[0], 3), np.uint8)
    picture[: size[1] // 12] = np.repeat(number >> np.arange(BITS) & 1, size[0] // BITS)[:, None] * 120
    return picture


def number_in(picture):
    height, width = picture.shape[:2]
    return sum(int(picture[height // 24, int((bit + 0.5) * width / BITS), 0] > 60) << bit for bit in range(BITS))


def write_output(folder, scene, command="render", size=SIZE, first=0, settings=None, files=(), **record):
    """View v of frame n spells `first` + n + 100 v. `files` are further JSON files by name."""
    with output_folder(folder, command, settings or {"source": "crossing.xosc"}, False) as output:
        output.store(scene)
        output.label(scene, size)
        output.record |= {"size": size, **record}
        with RigVideos(output.folder, scene.rig, size, scene.fps, "numbers") as videos:
            for frame in range(scene.frames):
                videos.append(np.stack([numbered(first + frame + 100 * view, size) for view in range(2)]))
        for name, content in dict(files).items():
            (output.folder / name).write_text(json.dumps(content))
    return folder


@contextmanager
def visited(browser, file, address="", width=1000):
    """A page on which any error, dialog, or request for more than its own folder fails the test."""
    with browser.new_context(viewport={"width": width, "height": 1400}) as context:
        page, faults, own = context.new_page(), [], (file.parent.as_uri(), "data:", "blob:")
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(file.as_uri() + address)
        yield page
        assert not faults


def await_frame(page, frame):
    expect(page.locator("#stage")).to_have_attribute("data-frame", str(frame))
    page.wait_for_function("() => !report.player.settling")


def picture_of(page, camera=FRONT):
    return pixels(page.get_by_role("img", name=camera, exact=True))


def extent(picture, colour):
    """Left, top, right and bottom of what has that colour, in pixels at `SIZE`. The caption is left out."""
    rows, columns = np.nonzero(np.abs(picture[:-30] - colour).max(axis=2) < 75)
    sides = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    return sides * np.tile(np.divide(SIZE, picture.shape[1::-1]), 2)


def saved_table(page, button):
    with page.expect_download() as download:
        page.click(button)
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))

"""`report.html` in a real browser."""

import re
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

import bridge
from bridge.exports.report import view
from bridge.projection.projector import DEFAULT_SIZE
from bridge.scene import Captures, FileBytes, Shots
from bridge.scene.folder import read_scene, write_scene
from tests.bridge.browsing import pixels
from tests.bridge.report.support import (
    CAR,
    FRAMES,
    FRONT,
    INVENTED,
    MARKUP,
    MISSED,
    REAR,
    SIZE,
    WHITE,
    await_frame,
    crossing,
    extent,
    left_m,
    number_in,
    numbered,
    picture_of,
    saved_table,
    visited,
    write_output,
)

SCORE = {
    **{"driving_score": 60.0, "route_completion": 1.0, "collisions": [{}], "red_lights": None, "off_road": None},
    **{"least_time_to_collision": None, "comfort": {"comfortable_share": 0.5}},
}
# After each painting, the frame that the overlays were drawn for and the one that the picture under them spells.
WATCH = """() => {
  const { player } = report, paint = player.paint, canvas = document.querySelector("figure canvas");
  window.painted = [];
  player.paint = () => {
    paint();
    const row = canvas.getContext("2d").getImageData(0, canvas.height / 24, canvas.width, 1).data;
    const bit = (n) => (row[4 * Math.floor(((n + 0.5) * canvas.width) / 8)] > 60) << n;
    painted.push([player.frame, [0, 1, 2, 3, 4, 5, 6, 7].reduce((sum, n) => sum + bit(n), 0)]);
  };
}"""


def collision(name, time_s=1.23):
    facts = {"name": name, "track": "car", "side": "front", "at_fault": True, "ego_speed": 10.0}
    return {"kind": "collision", "time_s": time_s, **facts}


def adherence(name):
    """Judged at twice the video's size, in every second frame."""
    missed = {"camera": FRONT, "kind": "missed", "track": "car", "name": name, "category": "car", "score": None}
    invented = missed | {"camera": REAR, "kind": "invented", "track": None, "name": None, "category": "bus"}
    failures = [missed | {"frame": frame, "box": [100, 120, 200, 240]} for frame in (20, 22, 24, 34)]
    tally = {"labels": 20, "drawn": 16, "missed": 4, "recall": 0.8}
    return {
        **{"detector": "detr", "size": [640, 384], "every": 2, "threshold": 0.9, "score": 0.86, "flagged": True},
        "overall": tally | {"invented": 1, "precision": 0.94, "ap": 0.7},
        "objects": [tally | {"track": "car", "name": name, "category": "car"}],
        "failures": [*failures, invented | {"frame": 30, "box": [400, 100, 600, 300]}],
        "flagged_frames": [20],
    }


def car_in_front(frame):
    """Its tail is 10 m away and its nose 14 m."""
    columns = [160 - 160 * (left_m(frame) + side) / depth for side in (-1, 1) for depth in (10, 14)]
    return pytest.approx([min(columns), 96 - 16, max(columns), 96 + 16], abs=1.2)


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    """Moved after it was made, to a folder whose name means something in an address."""
    files = {"score.json": SCORE | {"events": [collision("car")]}, "adherence.json": adherence("car")}
    prompts = {FRONT: [{"frame": 0, "text": "day."}, {"frame": 15, "text": "night."}], REAR: []}
    record = {"model": "draft", "model_note": "not realistic", "seed": 2**64 - 1, "prompts": prompts}
    made = write_output(tmp_path_factory.mktemp("report") / "out", crossing(), files=files, **record)
    return made.rename(made.with_name("moved #1 at 100%25 ?"))


def test_the_frame_shown_is_the_frame_asked_for_and_overlays_land_where_geometry_says(browser, output):
    with visited(browser, output / "report.html", "#frame=7&show=3d") as page:

        def check(frame):
            await_frame(page, frame)
            picture = picture_of(page)
            assert number_in(picture) == frame and extent(picture, CAR) == car_in_front(frame)

        check(7)
        assert number_in(picture_of(page, REAR)) == 107
        for key, frame in [("ArrowRight", 8), ("Shift+ArrowRight", 18), ("End", FRAMES - 1), ("ArrowLeft", 38)]:
            page.keyboard.press(key)
            check(frame)
        expect(page.locator("#prompts dd").first).to_have_text("night.")
        bar = page.locator("#scrubber").bounding_box()
        page.mouse.move(bar["x"] + 5, bar["y"] + 5)
        page.mouse.down()
        page.mouse.move(bar["x"] + bar["width"] * 14.5 / FRAMES, bar["y"] + 5, steps=8)
        page.mouse.up()
        check(14)
        expect(page.locator("#prompts dd").first).to_have_text("day.")
        page.keyboard.press("b")
        page.keyboard.press("r")
        page.locator("figure").first.click()
        expect(page).to_have_url(re.compile("#frame=14&view=front&show=2d$"))
        check(14)
        expect(page.locator("#model-note")).to_have_text("draft: not realistic")
        expect(page.locator("#pills")).to_contain_text(f"seed {2**64 - 1}")


def test_the_map_and_the_view_from_above_land_where_geometry_says(browser, output):
    with visited(browser, output / "report.html", "#frame=0&show=map&picture=none") as page:
        await_frame(page, 0)
        picture, plan = picture_of(page), pixels(page.locator("#plan"))
        scale = picture.shape[1] / SIZE[0]
        # 2 m to the right and 1 m down: two pixels to the right for each one below the horizon.
        for below in (20, 60):
            white = np.flatnonzero(picture[round((96 + below) * scale)].min(axis=1) > 100)
            assert white.mean() / scale == pytest.approx(160 + 2 * below, abs=1.5)
        ego, car = (np.argwhere((plan == rgb).all(axis=2)) for rgb in ((79, 209, 197), CAR))
        ahead_and_left = (ego.min(axis=0) + ego.max(axis=0) - car.min(axis=0) - car.max(axis=0)) / 2
        assert ahead_and_left * 80 / len(plan) == pytest.approx([11, 4], abs=0.4)
        page.locator("#plan").click(position=dict(zip("yx", car.mean(axis=0), strict=True)))
        expect(page).to_have_url(re.compile("object=car"))


def test_the_conditions_are_the_models(browser, output):
    layout = bridge.project(read_scene(output / "scene"), SIZE).layout[9].transpose(0, 2, 3, 1)
    with visited(browser, output / "report.html") as page:
        for shown, channels in (("layout-boxes", slice(3)), ("layout-map", slice(3, 6))):
            page.goto(f"{page.url.partition('#')[0]}#frame=9&picture=none&show={shown}")
            expect(page.locator(f"#show-{shown}")).to_have_attribute("aria-pressed", "true")
            await_frame(page, 9)
            for camera, truth in zip((FRONT, REAR), layout, strict=True):
                drawn = cv2.resize(picture_of(page, camera).astype(np.uint8), SIZE, interpolation=cv2.INTER_AREA)
                a, b = (cv2.blur(image[2:-20, 2:-2].astype(float), (3, 3)) for image in (drawn, truth[..., channels]))
                assert (a * b).sum() / np.sqrt((a * a).sum() * (b * b).sum()) > 0.95
                assert a.sum() == pytest.approx(b.sum(), rel=0.15)


def test_findings_jump_to_their_frames(browser, output):
    with visited(browser, output / "report.html", "#show=failures") as page:
        await_frame(page, 0)
        expect(page.locator("#findings button")).to_have_text(
            [
                "1.3 sCollision with car (front, at fault) at 36 km/h",
                "2.0 sMissed carfront · until 2.4 s",
                "3.0 sInvented busrear cam",
                "3.4 sMissed carfront",
            ]
        )
        page.get_by_text("Collision with car").click()
        await_frame(page, 13)
        assert extent(picture_of(page), WHITE) == pytest.approx(car_in_front(13).expected, abs=1.5)
        page.keyboard.press("Escape")
        page.keyboard.press("n")
        await_frame(page, 20)
        assert extent(picture_of(page), MISSED)[:3] == pytest.approx([50, 60, 100], abs=1.5)
        # In the lane of invented objects, just beyond the frame's own share of the width.
        bar = page.locator("#scrubber").bounding_box()
        page.mouse.click(bar["x"] + bar["width"] * 31.1 / FRAMES, bar["y"] + 90)
        await_frame(page, 30)
        assert extent(picture_of(page, REAR), INVENTED)[:3] == pytest.approx([200, 50, 300], abs=1.5)
        expect(page.locator("#tiles")).to_contain_text("Adherence0.86flagged: under 0.9")
        car, near, hidden = (
            next(row for row in saved_table(page, "#save-objects") if row["Name"] == name)
            for name in ("car", "near", "hidden")
        )
        assert (car["Missed"], car["Nearest (m)"], near["Top speed (km/h)"]) == ("4", "12", "36")
        assert (near["Pictures"], hidden["Pictures"]) == (str(FRAMES), "0")


def test_an_export_stands_alone_and_stays_in_step_while_playing_and_scrubbing(browser, output, tmp_path):
    with visited(browser, view(output, export=tmp_path / "sent.html"), "#frame=20") as page:
        await_frame(page, 20)
        page.evaluate(WATCH)
        page.evaluate("Clip.keptPixels = 10 * 320 * 400")
        page.keyboard.press("Space")
        await_frame(page, FRAMES - 1)
        expect(page.locator("#play")).to_have_attribute("aria-label", "Play")
        played = len(page.evaluate("painted"))
        asked = np.random.default_rng(0).integers(0, FRAMES, 50).tolist()
        page.evaluate("async (frames) => { for (const frame of frames) await report.player.seek(frame); }", asked)
        overlays, pictures = zip(*page.evaluate("painted"), strict=True)
    assert played > 2 and list(overlays[played:]) == asked and pictures == overlays


def test_what_users_name_stays_text(browser, tmp_path):
    scene, names = crossing(3), dict(zip(("car", "near", "hidden", "ego"), [*MARKUP[1:], MARKUP[0]], strict=True))
    boxes = replace(scene.boxes, name=np.array([names[track] for track in scene.boxes.track], object))
    scene = replace(scene, boxes=boxes, origin=replace(scene.origin, repairs=tuple(MARKUP), ego=MARKUP[0]))
    files = {"score.json": SCORE | {"events": [collision(name, 0) for name in MARKUP]}}
    prompts = {FRONT: [{"frame": 0, "text": " ".join(MARKUP)}], MARKUP[0]: [{"frame": 0, "text": ""}]}
    settings = {"source": MARKUP[2], "parameters": {MARKUP[0]: MARKUP[1]}}
    folder = write_output(tmp_path / "out", scene, settings=settings, files=files, prompts=prompts, model=MARKUP[2])
    with visited(browser, folder / "report.html", f"#view={MARKUP[0]}&object=__proto__&picture=constructor") as page:
        await_frame(page, 0)
        expect(page).to_have_title(f"{MARKUP[2]} · simreal")
        expect(page.locator("#remarks li > :last-child")).to_have_text(MARKUP)
        expect(page.locator("#prompts dd").first).to_have_text(" ".join(MARKUP))
        expect(page.locator("#findings button")).to_contain_text(MARKUP)
        expect(page.locator("#details")).to_contain_text(f"{MARKUP[0]}={MARKUP[1]}")
        assert set(page.locator("#objects td:first-child").all_text_contents()) == set(MARKUP[1:])
        assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
        assert {row["Name"] for row in saved_table(page, "#save-objects")} == {*MARKUP[1:3], "'" + MARKUP[3]}


def test_the_policy_refuses_any_other_script_and_any_connection(browser, output):
    with browser.new_page() as page:
        page.goto((output / "report.html").as_uri())
        page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))")
        assert page.evaluate("window.ran") is None
        assert page.evaluate("fetch('data:,').then(() => 'fetched', () => 'refused')") == "refused"


def test_a_page_without_its_video_says_so_and_still_draws(browser, output, tmp_path):
    with browser.new_page() as page:
        page.goto(shutil.copy(output / "report.html", tmp_path / "alone.html").as_uri() + "#frame=5&show=3d")
        expect(page.get_by_role("alert")).to_contain_text("surround.mp4 cannot be played")
        await_frame(page, 5)
        assert extent(picture_of(page), CAR) == car_in_front(5)


def test_carlas_own_frames_are_shown_beside_a_render_of_their_recording(browser, tmp_path):
    recording = write_output(tmp_path / "take", crossing(20, fps=20), "record", DEFAULT_SIZE, first=64)
    folder = write_output(tmp_path / "out", bridge.load(recording, fps=10), model="draft")
    other_rig = write_output(tmp_path / "other", bridge.load(recording, fps=10).with_rig(_raised_rig()), model="draft")
    assert not (other_rig / "report-recorded.mp4").exists()
    shutil.rmtree(recording)
    with visited(browser, folder / "report.html", "#frame=3&picture=recorded") as page:
        await_frame(page, 3)
        assert number_in(picture_of(page)) == 64 + 6
        page.get_by_role("button", name="CARLA | Generated").click()
        page.click("#play")
        await_frame(page, 9)
        # The low four bits are on the left.
        assert number_in(picture_of(page)) == (64 + 18) % 16 + 9 // 16 * 16


def _raised_rig():
    rig, up = crossing(1).rig, np.outer([0, 0, 1, 0], [0, 0, 0, 1])
    return replace(rig, cameras=tuple(replace(one, ego_from_camera=one.ego_from_camera + up) for one in rig.cameras))


def test_a_real_camera_has_its_own_pose_its_own_instant_and_its_pictures(browser, tmp_path):
    scene, files = crossing(6), [tmp_path / f"{frame}.png" for frame in range(6)]
    for frame, file in enumerate(files):
        cv2.imwrite(str(file), numbered(50 + frame))
    # It fires 50 ms late: the ego and the car are then half a metre on, and the car is 0.1 m further right.
    late = scene.ego.matrices() + 0.5 * np.outer([0, 1, 0, 0], [0, 0, 0, 1])
    front = Shots(scene.time_s + 0.05, [FileBytes(file) for file in files], late, scene.time_s + 0.05)
    captures = Captures.nearest(scene.time_s, 10, scene.ego, [front, Shots(np.empty(0), [])])
    frame = int(np.argmax(captures.pictures[:, 0] == FileBytes(files[2])))
    write_scene(replace(scene, captures=captures), tmp_path / "scene")
    with visited(browser, view(tmp_path / "scene", recorded=True), f"#frame={frame}&show=3d&view=front") as page:
        await_frame(page, frame)
        picture = picture_of(page)
    assert number_in(picture) == 52 and extent(picture, CAR)[0] == pytest.approx(160 - 16 * 4.5, abs=0.6)
    assert extent(picture, CAR)[2] == pytest.approx(160 - 160 * 2.5 / 14, abs=0.6)


def test_a_scene_with_no_video_plays_as_wireframes_and_fits_a_phone(browser, tmp_path):
    write_scene(crossing(4), tmp_path / "scene")
    with visited(browser, view(tmp_path / "scene"), "#show=3d", width=390) as page:
        await_frame(page, 0)
        page.click("#play")
        await_frame(page, 3)
        assert extent(picture_of(page), CAR) == car_in_front(3)
        assert page.evaluate("document.documentElement.scrollWidth") == 390

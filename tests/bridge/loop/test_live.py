"""`--live`: its server, its pace, and its page in a real browser."""

import http.client
import json
import re
from types import SimpleNamespace
from urllib.parse import urlsplit
from xml.sax.saxutils import escape

import numpy as np
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

import bridge
from bridge.loop.live import LiveView, view
from bridge.loop.live.board import Board
from bridge.loop.live.server import LiveServer
from tests.bridge.browsing import pixels
from tests.bridge.loop.support import episode_of, run, scenario
from tests.bridge.sources.builders import start
from tests.bridge.sources.carla.support import Command, result

MARKUP = "<img src=x onerror=alert(1)>"
UP = json.dumps({"keys": ["up"]})


@pytest.fixture
def server():
    server = LiveServer(Board(), 0)
    yield server
    server.stop()


def ask(server, path, body=None, **headers):
    """As the page would, but for the given headers; None leaves one out."""
    place = urlsplit(server.url)
    headers = {"Host": place.netloc, "Origin": f"http://{place.netloc}"} | headers
    connection = http.client.HTTPConnection(place.hostname, place.port, timeout=20)
    sent = {name: value for name, value in headers.items() if value is not None}
    connection.request("GET" if body is None else "POST", path.replace("*", server.secret), body, sent)
    with connection.getresponse() as response:
        return response.status


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("/keys", UP, {}, 403),
        ("/wrong/keys", UP, {}, 403),
        ("/*/keys", UP, {"Origin": "http://other.invalid"}, 403),
        ("/*/keys", UP, {"Origin": "null"}, 403),
        ("/*/keys", UP, {"Origin": None}, 403),
        ("/*/keys", UP, {"Host": "localhost.invalid", "Origin": "http://localhost.invalid"}, 403),
        ("/*/map", None, {"Host": "other.invalid", "Origin": None}, 403),
        ("/", None, {}, 403),
        ("/*/../server.py", None, {}, 404),
        ("/*/keys", "[]", {}, 400),
        ("/*/keys", '{"keys": ["up", "fly"]}', {}, 400),
        ("/*/keys", '{"keys": ["up"], "order": []}', {}, 400),
        ("/*/keys", UP + " " * 1024, {}, 413),
    ],
)
def test_only_the_page_is_answered(server, path, body, headers, status):
    assert server.server_address[0] == "127.0.0.1"
    assert ask(server, path, body, **headers) == status
    assert not server.board.take_keys()


def test_a_tap_between_two_steps_counts_once_also_through_a_tunnel(server):
    assert ask(server, "/*/keys", UP, Host="localhost:9", Origin="http://localhost:9") == 204
    assert ask(server, "/*/keys", '{"keys": ["left"]}') == 204
    assert [server.board.take_keys() for _ in range(2)] == [{"up", "left"}, {"left"}]


def test_a_port_that_is_taken_is_named(server, tmp_path):
    with pytest.raises(bridge.InputError, match="--live-port: cannot listen on"):
        bridge.drive("cut_in", tmp_path / "out", live=True, live_port=server.server_address[1], model="preview")
    assert not (tmp_path / "out").exists()


def test_a_run_is_held_to_real_time_and_does_not_make_up_for_a_slow_step(tmp_path, monkeypatch):
    clock, called = SimpleNamespace(now=0.0), []
    clock.monotonic, clock.sleep = lambda: clock.now, lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(view, "time", clock)
    monkeypatch.setattr(view, "PAGE_WAIT_S", 0)

    def agent(seen):
        called.append(clock.now)
        clock.sleep(1 if seen.step == 2 else 0.03)
        return {}

    with LiveView("title", by_keyboard=False) as live:
        run(episode_of(scenario(tmp_path, seconds=0.5), observers=[live]), agent)
    assert np.diff(called) == pytest.approx([0.1, 0.1, 1, 0.1, 0.1])


def opened(browser, command):
    """The page, and a list that gathers its errors, its dialogs and its requests to anywhere else."""
    command.await_line("Live view: ")
    url, page, faults = re.search(r"Live view: (\S+)", command.output)[1], browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith((url, "data:")) or faults.append(request.url))
    page.goto(url)
    return page, faults


def live(source, out, *more):
    return Command("drive", source, "-o", out, "--live", "--model", "preview", "--rig", "front", *more)


def test_the_keyboard_drives(browser, tmp_path):
    source = scenario(tmp_path, seconds=60, init={"Ego": start(100, 0), escape(MARKUP): start(106, 0)})
    with live(source, tmp_path / "out") as command:
        page, faults = opened(browser, command)
        status, keyboard = page.locator("#status"), page.keyboard
        expect(status).to_have_text("Ready")
        page.wait_for_timeout(300)
        expect(page.locator("#time")).to_have_text("0.0 s")
        red, _, blue = np.moveaxis(pixels(page.locator("figure img")), -1, 0)
        assert (blue - red > 40)[len(red) // 2 :].mean() > 0.05, "the car ahead fills much of the view"
        plan = pixels(page.locator("#map"))
        ego, car = (np.argwhere((plan == rgb).all(axis=2)).mean(axis=0) for rgb in ((79, 209, 197), (110, 168, 254)))
        assert ego - car == pytest.approx([6 * len(plan) / 90, 0], abs=4)

        keyboard.down("ArrowUp")
        expect(page.locator("#events")).to_contain_text(f"Collision with {MARKUP}")
        keyboard.up("ArrowUp")
        keyboard.down("a")
        expect(page.locator("#steer")).to_have_attribute("style", re.compile(r"left: [0-3]?\d(\.\d+)?%"))
        keyboard.up("a")
        keyboard.down("ArrowDown")
        expect(page.locator("#speed")).to_have_text("0")
        keyboard.press("p")
        expect(status).to_have_text("Paused")
        paused_at = page.locator("#time").text_content()
        page.wait_for_timeout(300)
        keyboard.press("Escape")
        expect(status).to_have_text("Stored")
        assert page.locator("img").count() == 1 and not faults
        assert command.finish() == 0
    scene, record = result(tmp_path / "out")
    assert record["agent"] == "Keyboard" and record["score"]["ending"] == "it was ended from the live view"
    assert f"{scene.time_s[-1]:.1f} s" == paused_at and scene.ego.position[-1, 1] > -2
    controls = pq.read_table(tmp_path / "out/scene/controls.parquet").to_pydict()
    assert controls["throttle"][0] > 0 and max(controls["steer"]) == 0 > min(controls["steer"])


def test_an_agents_run_is_watched_and_keys_do_not_steer_it(browser, tmp_path):
    with live(scenario(tmp_path, seconds=1.5), tmp_path / "out", "--agent", "route_follower") as command:
        page, faults = opened(browser, command)
        page.keyboard.down("ArrowDown")
        expect(page.locator("#status")).to_have_text("Stored")
        expect(page.locator("#notice")).to_contain_text("The source ended.")
        expect(page.locator("#score")).to_have_text("100.0")
        expect(page.locator("footer .driving").first).to_be_hidden()
        assert command.finish() == 0 and not faults


def test_a_run_waits_while_no_page_has_the_keyboard(browser, tmp_path):
    with live(scenario(tmp_path, seconds=600), tmp_path / "out", "--seconds", 60, "--fps", 2) as command:
        page, _ = opened(browser, command)
        expect(page.locator("#status")).to_have_text("Ready")
        page.keyboard.press("ArrowDown")
        expect(page.locator("#status")).to_have_text("Running")
        page.evaluate("document.hasFocus = () => false")
        expect(page.locator("#status")).to_have_text("Waiting")
        page.reload()
        expect(page.locator("#status")).to_have_text("Running")
        command.process.terminate()
        expect(page.locator("#status")).to_have_text("Not stored")
        assert command.finish() == 1

"""`simreal check` and `simreal scenarios`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from lxml import etree

import bridge
import generator
from bridge.projection.popping import pops_in_view
from bridge.scene import Lights
from bridge.scene.folder import write_scene
from tests.bridge.batch.support import scenario, simreal, speeds
from tests.bridge.builders import box, scene_of
from tests.bridge.sources.builders import act, at_time, event, in_lane, line_of, start, tag, teleport, vehicle


def test_the_findings_of_a_scenario(tmp_path, capsys):
    arrival = tag("GlobalAction/EntityAction", tag("AddEntityAction", in_lane(130)), entityRef="Late")
    bodies = {"Flat": vehicle(length=0)}
    init = {"Ego": start(100), "Flat": teleport(in_lane(50)), "Late": ""}
    source = scenario(tmp_path, init=init, bodies=bodies, stop=at_time(2))
    story = '<Story name="story"/>'
    source.write_text(source.read_text().replace(story, tag("Story", act(event(arrival, at_time(0.95))), name="s")))
    found = bridge.check(source, rig="front", seconds=1.5)
    assert [(e.name, e.first_s, e.last_s, e.is_ego) for e in found.entities] == [
        ("Ego", 0, 1.4, True),
        ("Flat", 0, 1.4, False),
        ("Late", 1, 1.4, False),
    ]
    assert (found.frames, found.seconds, found.cameras) == (15, 1.5, 1)
    assert "Flat" in found.repairs[0]
    before = set(tmp_path.iterdir())
    assert simreal("check", source, "--rig", "front", "--seconds", 1.5) == 0
    assert "1 s  Late appears  19 m from CAM_FRONT" in capsys.readouterr().out
    assert set(tmp_path.iterdir()) == before


def test_the_work_is_what_rendering_counts(tmp_path):
    source, totals, model = scenario(tmp_path), set(), generator.load("draft")
    (work,) = bridge.check(source, model="draft", rig="front", seconds=0.7).work
    conditions = bridge.project(bridge.load(source, rig="front", seconds=0.7), (64, 32))
    windows = list(model.windows(conditions, progress=lambda done, total: totals.add(done)))
    assert (work.windows, work.steps) == (len(windows), len(totals))


def test_every_unsupported_element_is_listed(tmp_path, capsys):
    init = {"Ego": start(100) + tag("PrivateAction/FlyAction") + tag("PrivateAction/SwimAction")}
    source = scenario(tmp_path, init=init)
    assert simreal("check", source) == 2
    printed = capsys.readouterr()
    for name in ("FlyAction", "SwimAction"):
        assert f"line {line_of(source, name)}: <{name}> is not supported" in printed.out
    assert printed.err == f"error: {source}: cannot be played: 2 faults\n"
    assert simreal("check", scenario(tmp_path), "--ego", "Nobody") == 2


def test_a_variation_file_is_checked_by_its_first_case(tmp_path, capsys):
    assert simreal("check", speeds(tmp_path, 1, 2, 3)) == 0
    assert "Case 1 of 3" in capsys.readouterr().out


def test_what_no_model_can_be_told(tmp_path, capsys):
    text = np.array(["7"], object)
    lights = Lights(np.array([0]), text, text, np.array(["red"], object), np.zeros((1, 3)))
    rows = [box(9, 0, category="other", track="cone\x1b[2J"), box(20, 0, track="car")]
    write_scene(replace(scene_of(rows), lights=lights), tmp_path / "scene")
    assert simreal("check", tmp_path / "scene") == 0
    assert "no class for:\n  cone\\x1b[2J\n  the states of 1 traffic light\n" in capsys.readouterr().out


def track(*places):
    return [box(*place, frame=frame) for frame, place in enumerate(places) if place]


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        ([(20, 0)] * 4, []),
        ([(20 + 7 * frame, 0) for frame in range(4)], []),
        ([(20, 0), (20, 0), (25, 0), (30, 0)], []),
        ([None, (20, 0), (20, 0), (20, 0)], [("appears", 0.1)]),
        ([None, (-20, 0), (-20, 0), None], []),
        ([None, (10, 30), (10, 30), None], []),
        ([None, (150, 0), (150, 0), None], []),
        ([(20, 0), None, (20, 0), (20, 0)], [("vanishes", 0.1), ("appears", 0.2)]),
        ([(20, 0), (21, 0), (22, 3.5), (23, 3.5)], [("jumps", 0.2)]),
        ([(20, 0), (20, 0), (-50, 0), (-50, 0)], [("jumps", 0.2)]),
        ([(-20, 0), (-20, 0), (-50, 0), (-50, 0)], []),
    ],
)
def test_pops_before_a_front_camera(places, expected):
    assert [(pop.change, pop.time_s) for pop in pops_in_view(scene_of(track(*places), frames=4))] == expected


def test_a_pop_names_the_camera_that_faces_it():
    (pop,) = pops_in_view(scene_of(track(None, (-20, 0)), frames=2, rig="nuscenes"))
    assert (pop.camera, round(pop.distance_m)) == ("CAM_BACK", 20)


def test_the_library_is_listed(capsys):
    assert simreal("scenarios") == 0
    files = (Path(__file__).parents[2] / "scenarios").glob("*.xosc")
    expected = {file.stem: etree.parse(file).find("FileHeader").get("description") for file in files}
    assert dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines()) == expected
    assert len(expected) >= 12

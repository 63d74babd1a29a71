"""Recorder logs: the two real ones, and written ones for what those lack."""

import json
import struct
import subprocess
import sys

import carla
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import bridge
from bridge.sources.carla.log_format import Kind, LogFile
from tests.bridge.sources.carla.logs import Writer, listing, packet
from tests.bridge.sources.carla.support import car, hero, true_corners
from tests.carla_server import Actor
from tests.carla_server.script import ORIGIN, STRAIGHT_ROAD

BETWEEN, CENTRE = "2021/DistanceBetweenVehicles.log", "2020/DistanceToLaneCenter.log"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    (folder / "Straight.xodr").write_text(STRAIGHT_ROAD)

    def read(data, **options):
        (folder / "run.log").write_bytes(data)
        return bridge.load(folder / "run.log", **options)

    return read


@pytest.fixture(scope="module")
def real(samples):
    folder, town = samples / "data/carla_logs/scenario_runner", samples / "maps/Town01.xodr"
    return {name: (folder / name, bridge.load(folder / name, map=town)) for name in (BETWEEN, CENTRE)}


def drive(times, real="f", actors=None, boxes=True):
    """Actor 1 goes along x at 10 m/s."""
    log, actors = Writer(real), actors or [hero(), car(2, 30)]
    for index, time_s in enumerate(times):
        first = [log.add(*actors), log.boxes(*actors) if boxes else b""] if index == 0 else []
        log.frame(time_s, *first, log.positions({1: (10 * time_s, 0, 0, 0, 0, 0)}))
    return log


@pytest.mark.parametrize(
    ("name", "count", "last_s", "hero_id", "added_at", "box_cm"),
    [
        (BETWEEN, 847, 24.7237, 174, (107, 133, 0), (0.4, 245.1, 106.4, 75.5)),
        (CENTRE, 461, 15.8809, 259, (392.5, 195, 90), (6.1, 245.2, 103.0, 73.9)),
    ],
)
def test_real_logs_have_their_known_values(real, name, count, last_s, hero_id, added_at, box_cm):
    path, scene = real[name]
    log = LogFile(path.read_bytes(), path)
    frames = list(log.frames())
    assert (log.town, len(frames), round(frames[-1].time_s, 4), log.bytes_cut_off) == ("Town01", count, last_s, 0)
    added = [pair for one in frames[0].packets if one.kind == Kind.ADD for pair in one.added()]
    ((actor, pose),) = [(actor, pose) for actor, pose in added if actor.name == "hero"]
    assert (actor.id, pose[0], pose[1], pose[4]) == pytest.approx((hero_id, *added_at), abs=1e-3)
    own = scene.boxes[scene.boxes.is_ego]
    assert (len(own), set(own.track)) == (scene.frames, {str(hero_id)})
    assert scene.time_s[-1] == pytest.approx(last_s, abs=0.13)
    np.testing.assert_allclose(own.size[0], np.array(box_cm[1:]) / 50, atol=1e-3)
    x, y, yaw = *added_at[:2], np.radians(added_at[2])
    centre = x + box_cm[0] / 100 * np.cos(yaw), -y - box_cm[0] / 100 * np.sin(yaw)
    np.testing.assert_allclose(own.pose.position[0, :2], centre, atol=1e-3)
    lights = scene.lights.at(scene.frames - 1)
    assert (len(lights), len(set(lights.signal) - {""}), set(scene.lights.state)) == (
        36,
        36,
        {"red", "yellow", "green"},
    )


def test_the_hidden_patrol_appears_once_it_is_on_the_road(real):
    boxes = real[BETWEEN][1].boxes
    patrol = boxes[boxes.track == "175"]
    assert 0 < patrol.frame[0] < 50
    assert np.abs(patrol.pose.position[:, 2] - 0.935).max() < 1.5
    np.testing.assert_allclose(patrol.size[0], [4.60, 1.93, 1.85], atol=0.01)
    assert (boxes.at(0).category == "other").sum() == 115


def test_debris_with_no_box_is_repaired_and_nameless_props_are_reported(real):
    scene = real[CENTRE][1]
    assert scene.boxes.at(0).category.tolist() == ["car", "other", "other", "other"]
    assert any("dirtdebris01 had a box of no size" in line for line in scene.origin.repairs)
    assert any("left out (id 144" in line and "110 more" in line for line in scene.origin.repairs)


@pytest.mark.parametrize("name", [BETWEEN, CENTRE])
def test_the_hero_starts_on_its_lane_and_stays_on_the_road(real, samples, name):
    scene, town = real[name][1], carla.Map("Town01", (samples / "maps/Town01.xodr").read_text())
    centres = scene.boxes.pose.position[scene.boxes.is_ego]
    lanes = [
        element.points
        for element in scene.map
        if element.kind == "lane" and element.subtype in ("driving", "connector")
    ]
    ours = shapely.union_all([shapely.make_valid(shapely.Polygon(points)) for points in lanes]).buffer(0.01)
    assert shapely.contains_xy(ours, *centres[:, :2].T).all()
    theirs = [town.get_waypoint(carla.Location(x, -y, z), project_to_road=False) for x, y, z in centres.tolist()]
    assert all(theirs)
    ahead = theirs[0].transform.get_forward_vector()
    assert scene.world_from_ego(0)[:2, 0] @ [ahead.x, -ahead.y] > 0.999


def test_converting_loads_neither_torch_nor_carla(real, samples, tmp_path):
    code = "import sys; from bridge.cli import main; sys.exit(main() or bool({'torch', 'carla'} & set(sys.modules)))"
    arguments = ["convert", real[CENTRE][0], "--map", samples / "maps/Town01.xodr", "-o", tmp_path, "--seconds", "1"]
    subprocess.run([sys.executable, "-c", code, *arguments], check=True, timeout=60)
    run = json.loads((tmp_path / "run.json").read_text())
    assert (run["frames"], run["ego"], len(run["inputs"])) == (10, "hero", 2)


@given(
    st.sampled_from("fd"),
    st.tuples(*[st.floats(-2000, 2000)] * 2, st.floats(0, 100), *[st.floats(-360, 360)] * 3),
    st.tuples(*[st.floats(-1, 1)] * 3),
)
def test_corners_agree_with_the_client_in_both_record_sizes(read, real, pose, centre):
    actor, log = hero(pose=ORIGIN, box=(centre, (2.4, 1.0, 0.7), (0, 0, 0))), Writer(real)
    prop = Actor(2, "static.prop.barrel", pose, box=actor.box)
    scene = read(log.frame(0, log.add(actor, prop), log.positions({1: pose}), log.boxes(actor, prop)).data)
    assert np.abs(scene.boxes.corners() - true_corners(pose, actor.box)).max() < 0.01
    assert len(scene.boxes) == 2


@given(st.lists(st.sampled_from([0, 0.003, 0.017, 0.05, 0.1, 0.37]), min_size=1, max_size=20))
def test_variable_steps_are_resampled_by_time(read, steps):
    times = np.cumsum([0, *steps])
    scene = read(drive(times).data)
    assert scene.frames == int(times[-1] * 10 + 1e-6) + 1
    np.testing.assert_allclose(scene.boxes.pose.position[scene.boxes.is_ego, 0], 10 * scene.time_s + 0.3, atol=1e-3)


def test_a_log_cut_at_any_byte_keeps_its_whole_frames(read):
    log = drive(np.arange(3) / 10)
    for cut in range(log.frame_ends[0]):
        with pytest.raises(bridge.InputError, match=r"empty|not a CARLA|inside its header|no whole frame"):
            read(log.data[:cut])
    for cut in range(log.frame_ends[0], len(log.data) + 1):
        scene = read(log.data[:cut])
        assert scene.frames == sum(end <= cut for end in log.frame_ends)
        assert any("truncated" in line for line in scene.origin.repairs) == (cut not in log.frame_ends)


@pytest.mark.parametrize(
    ("offset", "kind", "size"),
    [(0, 0, 2**32 - 1), (0, 77, 24), (29, 6, 2**32 - 1), (29, 6, 0), (64, 1, 1), (64, 1, 69)],
    ids=["long start", "no start", "long positions", "short positions", "long end", "end that swallows a frame"],
)
def test_a_damaged_packet_header_is_neither_passed_over_nor_taken_for_truncation(read, offset, kind, size):
    log = drive(np.arange(4) / 10)
    at = log.frame_ends[0] + offset
    with pytest.raises(bridge.InputError, match=r"byte \d+: damaged"):
        read(log.data[:at] + struct.pack("<BI", kind, size) + log.data[at + 5 :])


def test_an_unknown_packet_between_frames_is_skipped(read):
    log = drive([0, 0.1])
    end = log.frame_ends[0]
    assert read(log.data[:end] + packet(200, b"new") + log.data[end:]).frames == 2


def test_a_tail_of_zeros_counts_as_truncation(read):
    scene = read(drive([0, 0.1]).data + bytes(4096))
    assert scene.frames == 2
    assert "the last 4096 bytes" in scene.origin.repairs[0]


@given(st.data())
def test_a_damaged_log_gives_a_finite_scene_or_one_error(read, data):
    damaged = bytearray(drive(np.arange(4) / 10).data)
    for _ in range(3):
        damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    try:
        scene = read(damaged, seconds=1)
    except bridge.InputError as error:
        assert error.file.name == "run.log"
    else:
        assert np.isfinite(scene.boxes.corners()).all()


def test_unknown_packets_are_skipped_and_weather_is_read(read):
    log, actor = Writer(), hero()
    rain = listing(24, [struct.pack("<14f", 90, 80, 70, 0, 0, 60, 2, 0, 0, 0, 1, 0, 0, 0)])
    log.frame(
        0, packet(200, b"\0\1" * 50), log.add(actor), packet(19, b"bones"), log.boxes(actor), packet(24, b"\1\0?")
    )
    scene = read(log.frame(0.1, rain).data)
    assert [(start, weather.rain) for start, weather in scene.weather] == [(0, 0), (0.1, 0.8)]
    assert scene.origin.repairs == ("Packets of unknown kinds were skipped (200).",)


def test_without_boxes_sizes_come_from_the_table(read):
    child = Actor(3, "walker.pedestrian.0010", (9, 4, 0.55, 0, 0, 0))
    scene = read(drive([0], actors=[hero(), car(2, 30), child], boxes=False).data)
    np.testing.assert_allclose(scene.boxes.size, [(4.89, 1.84, 1.49), (4.79, 2.16, 1.49), (0.5, 0.5, 1.1)])
    np.testing.assert_allclose(scene.boxes.corners()[..., 2].min(axis=1), 0, atol=1e-6)
    assert ["had no box" in line for line in scene.origin.repairs] == [True] * 3


def test_without_a_hero_the_first_vehicle_is_the_ego(read):
    data = drive([0], actors=[Actor(7, "walker.pedestrian.0001"), car(1, 0), car(2, 30)]).data
    scene = read(data)
    assert scene.boxes.track[scene.boxes.is_ego].tolist() == ["1"]
    assert "no hero" in scene.origin.notes[0]
    assert read(data, ego="2").ego.position[0, 0] > 25
    with pytest.raises(bridge.InputError, match=r"no actor with the role name or id 'bob'.*\(id 7\)"):
        read(data, ego="bob")


def test_the_scene_lasts_as_long_as_the_ego(read):
    log, other, ego = Writer(), car(2, 30), hero()
    log.frame(0, log.add(other)).frame(0.1).frame(0.2, log.add(ego)).frame(0.3, log.delete(2)).frame(0.4)
    scene = read(log.frame(0.5, log.delete(1)).frame(0.6).data)
    assert scene.source_frame.tolist() == [3, 4, 5]
    assert scene.boxes.track.tolist() == ["2", "1", "1", "1"]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is empty"),
        (b"2024-01-01 starting up\n", "not a CARLA recorder log"),
        (Writer().data[:25], "cut off inside its header"),
        (b"\2" + Writer().data[1:], "version 2"),
        (drive([0]).data[:-1], "no whole frame"),
        (Writer().frame(0).data, "no vehicle or walker"),
        (drive([0.2, 0.1]).data, r"byte \d+: damaged: .* does not follow"),
        (drive([0]).frame(1, packet(6, b"\2\0short")).data, r"byte \d+: damaged: packet 6 has 7 bytes"),
        (drive([0]).frame(1, packet(2, b"\1\0short")).data, "not a list of actors"),
        (drive([0]).frame(1e12).data, "over the limit"),
        (Writer(town="Town99").data + drive([0]).data[len(Writer().data) :], "needs the map Town99.xodr"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_logs_get_one_clear_error(read, data, words):
    with pytest.raises(bridge.InputError, match=f"run.log: .*{words}"):
        read(data)

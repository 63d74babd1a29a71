"""Sampling ticks, the journal, and the optional per-frame tables."""

import json
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from bridge.scene import Lights, Poses, Weather, load_rig, resample, trim
from bridge.scene.folder import read_scene, write_scene
from bridge.scene.frames import Frame, Sampler, scene_of_frames
from bridge.scene.journal import Journal, finish_journal
from bridge.scene.poses import quaternion_from_euler
from generator.errors import InputError
from tests.bridge.builders import box, boxes_of, straight_road

RIG = load_rig("front")


def tick(number, time_s):
    """The ego goes at 10 m/s, the light is green in odd ticks, and it rains from tick 2."""
    text = [np.array([value], object) for value in ("7", "361", "green" if number % 2 else "red")]
    lights = Lights(np.zeros(1, np.int64), *text, np.array([[1.0, 2, 3]]))
    ego = Poses(np.array([[10 * time_s, 0.0, 0]]), quaternion_from_euler([0.0]))
    return Frame(time_s, 100 + number, ego, boxes_of([box(20 * time_s, 3)]), lights, Weather(rain=float(number >= 2)))


def sampled(sampler, times):
    return [frame for number, time_s in enumerate(times) for frame in sampler.push(tick(number, time_s))]


def journal_of(folder, frames):
    with Journal(folder, 10) as journal:
        for frame in frames:
            journal.append(frame, RIG)


def finished(folder):
    finish_journal(folder, folder / "scene", lambda path: straight_road())
    return read_scene(folder / "scene")


@pytest.fixture
def scene():
    return scene_of_frames([tick(number, number / 10) for number in range(4)], 10, RIG)


def test_frames_between_ticks_are_interpolated_and_keep_the_earlier_state():
    frames = sampled(Sampler(10), [5.0, 5.04, 5.25, 5.3])
    assert [(frame.time_s, frame.source_frame) for frame in frames] == [(0, 100), (0.1, -1), (0.2, -1), (0.3, 103)]
    assert [frame.boxes.pose.position[0, 0] for frame in frames] == pytest.approx([100, 102, 104, 106])
    assert [frame.weather.rain for frame in frames] == [0, 0, 0, 1]


@pytest.mark.parametrize("turn", [0.001, 0.05, 0.07, 3.0])
def test_slight_and_sharp_turns_are_interpolated_evenly(turn):
    sampler = Sampler(10)
    ticks = [replace(tick(0, t), boxes=boxes_of([box(0, 0, yaw=yaw)])) for t, yaw in ((0, 1), (0.4, 1 + turn))]
    turned = [frame.boxes.pose.rotation[0] for one in ticks for frame in sampler.push(one)]
    np.testing.assert_allclose(turned, quaternion_from_euler(np.linspace(1, 1 + turn, 5)), atol=1e-6)


def test_a_single_precision_step_stays_on_its_ticks():
    step_s, sampler, one = float(np.float32(0.05)), Sampler(0.01), tick(0, 0)
    ticks = (replace(one, time_s=n * step_s, source_frame=n) for n in range(0, 200_001, 1000))
    assert [frame.source_frame for each in ticks for frame in sampler.push(each)] == list(range(0, 200_001, 2000))


def test_seconds_end_the_sampling():
    sampler = Sampler(10, 0.3)
    assert len(sampled(sampler, np.arange(20) / 20)) == 3
    assert sampler.is_done


def test_slow_whole_ticks_keep_their_own_times_and_rate(tmp_path):
    journal_of(tmp_path, sampled(Sampler(10, whole_ticks=True), np.arange(5) / 4))
    scene = finished(tmp_path)
    assert (scene.time_s.tolist(), scene.fps) == ([0, 0.25, 0.5, 0.75, 1], 4)


def test_a_journal_gives_the_scene_of_its_frames(tmp_path):
    frames = [tick(number, number / 10) for number in range(300)]
    journal_of(tmp_path, frames)
    stored, expected = finished(tmp_path), scene_of_frames(frames, 10, RIG)
    assert np.array_equal(stored.boxes.corners(), expected.boxes.corners())
    assert np.array_equal(stored.ego.position, expected.ego.position)
    assert np.array_equal(stored.source_frame, expected.source_frame)
    assert np.array_equal(stored.lights.state, expected.lights.state)
    assert (stored.weather, len(stored.map)) == (expected.weather, 4)


@pytest.mark.parametrize("lost_bytes", [1, 7, 100, 400])
def test_a_journal_cut_in_mid_write_keeps_its_whole_frames(tmp_path, lost_bytes):
    journal_of(tmp_path, [tick(number, number / 10) for number in range(5)])
    file = tmp_path / "ego.arrows"
    file.write_bytes(file.read_bytes()[:-lost_bytes])
    scene = finished(tmp_path)
    assert (scene.frames, len(scene.boxes), len(scene.lights)) == (4, 4, 4)


def test_a_journal_with_no_whole_frame_says_so(tmp_path):
    journal_of(tmp_path, [tick(0, 0)])
    (tmp_path / "ego.arrows").write_bytes(b"")
    with pytest.raises(InputError, match="before its first frame"):
        finished(tmp_path)


def test_lights_and_frame_numbers_survive_resample_and_trim(scene):
    faster = trim(resample(scene, 20), 0.25)
    assert faster.source_frame.tolist() == [100, -1, 101, -1, 102]
    assert faster.lights.frame.tolist() == [0, 1, 2, 3, 4]
    assert faster.lights.state.tolist() == ["red", "red", "green", "green", "red"]


def test_lights_and_frame_numbers_are_optional(tmp_path, scene):
    write_scene(scene, tmp_path)
    assert read_scene(tmp_path).lights.at(1).state.tolist() == ["green"]
    write_scene(replace(scene, lights=Lights.empty(), source_frame=None), tmp_path, overwrite=True)
    plain = read_scene(tmp_path)
    assert (len(plain.lights), plain.source_frame) == (0, None)
    assert json.loads((tmp_path / "scene.json").read_text())["format_version"] == 1


def test_an_unknown_light_state_names_its_row(tmp_path, scene):
    write_scene(scene, tmp_path)
    table = pq.read_table(tmp_path / "lights.parquet").drop_columns("state")
    pq.write_table(table.append_column("state", [["red", "blue", "red", "red"]]), tmp_path / "lights.parquet")
    with pytest.raises(InputError, match=r"lights\.parquet: row 1: state 'blue'"):
        read_scene(tmp_path)

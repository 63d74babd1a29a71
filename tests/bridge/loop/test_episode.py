"""Rates, lag, and what the model and the agent are shown."""

import numpy as np
import pytest

import bridge
import generator
from bridge import AgentError, InputError
from bridge.loop import Control, Trajectory
from bridge.loop.episode import briefing_for
from bridge.loop.examples import pixel_brake, route_follower
from bridge.projection import Projector
from bridge.projection.preview import Preview
from bridge.scene import trim
from tests.bridge.loop.support import COAST, CountingModel, episode_of, run, scenario
from tests.bridge.sources.builders import act, at_time, event, in_lane, start, tag


def shown(seen):
    return [(one.frame_index, one.frame_age_s, one.frames["CAM_FRONT"].max()) for one in seen]


def test_control_at_twice_the_frame_rate_sees_each_frame_twice(tmp_path):
    episode = episode_of(scenario(tmp_path), control_hz=20, seconds=0.25)
    assert shown(run(episode)) == [(0, 0, 0), (0, 0.05, 0), (1, 0, 1), (1, 0.05, 1), (2, 0, 2)]
    assert episode.ending == "the time was up"
    with pytest.raises(RuntimeError, match="call reset"):
        episode.step(COAST)
    with pytest.raises(InputError, match="25 Hz is not a whole multiple of 10"):
        episode_of(scenario(tmp_path), control_hz=25)


@pytest.mark.parametrize("frames", [1, 5])
def test_a_lagging_model_shows_old_frames_with_their_age_and_owes_none_at_the_end(tmp_path, frames):
    model, pictures = CountingModel(lag=2), []
    episode = episode_of(scenario(tmp_path), model=model, seconds=frames / 10)
    episode.observers.append(lambda _, step: step.picture and pictures.append(step.picture))
    assert shown(run(episode)) == [(0, 0, 0), (0, 0.1, 1), (0, 0.2, 2), (1, 0.2, 3), (2, 0.2, 4)][:frames]
    pictures += episode.drain()
    assert [picture.index for picture in pictures] == list(range(frames))
    # Each picture is that of the conditions in which the ego had driven a metre a frame.
    places = [model.given[picture.views.max()].world_from_ego[0, 0, 0, 3] for picture in pictures]
    assert places == pytest.approx(100 + np.arange(frames))


def test_conditions_are_those_of_the_projector_on_the_scene_so_far(tmp_path):
    model = CountingModel()
    options = {"seconds": 2.2, "weather": "night,rain", "prompt": "a harbour"}
    bridge.drive("crowd_at_crossing", tmp_path, agent=lambda seen: {"steer": 0.2}, model=model, **options)
    scene = bridge.load(tmp_path)
    assert len(model.given) == scene.frames == 22
    for frame, given in enumerate(model.given):
        expected = Projector(trim(scene, (frame + 1) / 10), model.size, "a harbour").window(frame, frame + 1)
        assert given.layout.any() and np.array_equal(given.layout, expected.layout)
        assert given.prompts == (model.given[frame - 1] if frame % 5 else expected).prompts
        assert np.array_equal(given.world_from_ego, expected.world_from_ego)
    assert len({given.prompts for given in model.given}) > 1


def test_the_preview_is_that_of_convert_also_with_an_object_that_the_script_alone_never_shows(tmp_path):
    source = scenario(tmp_path, init={"Ego": start(100), "Other": start(120, 5)})
    seen = run(episode_of(source, model="preview", played={"rig": "front", "weather": "rain"}, seconds=0.3))
    assert np.array_equal(
        seen[2].frames["CAM_FRONT"], Preview(bridge.load(source, rig="front", weather="rain")).color(2)[0]
    )

    added = tag("GlobalAction/EntityAction", tag("AddEntityAction", in_lane(120)), entityRef="Other")
    late = act(event(added, at_time(0.1)), actor="Other")
    source = scenario(tmp_path, late, init={"Ego": start(100), "Other": ""})
    seen = run(episode_of(source, model="preview", played={"rig": "front", "seconds": 0.1}, seconds=0.3))
    blue = [(np.diff(one.frames["CAM_FRONT"][130:].astype(int))[..., 1] > 40).sum() for one in seen]
    assert blue[0] == 0 and blue[2] > 100


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (None, "returned None, not a Control"),
        ({"gas": 1}, "the key 'gas'"),
        (Control(steer=float("nan")), "NaN for steer"),
        ({"brake": np.inf}, "inf for brake"),
        ({"throttle": "full"}, "'full' for throttle"),
        (Trajectory([[1, np.nan]]), "NaN"),
        (Trajectory([1, 2]), r"shape \[2\]"),
        (Trajectory([[1, 0]], 0), "step_s is 0"),
    ],
)
def test_an_answer_that_cannot_be_driven_is_refused_and_changes_nothing(tmp_path, answer, words):
    episode = episode_of(scenario(tmp_path))
    episode.reset()
    with pytest.raises(AgentError, match=words):
        episode.step(answer)
    assert episode.step({"throttle": np.float32([3])}).observation.ego.speed == pytest.approx(10.5)


def driven_by(agent, episode):
    agent.reset(briefing_for(episode.course, 10, 0))
    return run(episode, agent.act)


@pytest.mark.parametrize("name", ["child_behind_van", "red_light_runner", "unprotected_left_turn", "road_works"])
def test_the_route_follower_keeps_to_its_route_and_hits_nothing(name):
    episode = episode_of(name)
    seen = driven_by(route_follower.Agent(), episode)
    assert max(abs(episode.course.route.locate(one.ego.position, one.route_m)[1]) for one in seen) < 0.3
    assert episode.score()["collisions"] == [] and episode.score()["route_completion"] > 0.75


def test_the_route_follower_waits_at_a_red_light():
    episode = episode_of("red_light_runner", played={"ego": "Runner", "rig": "front"})
    run(episode)
    assert len(episode.score()["red_lights"]) == 1
    driven_by(route_follower.Agent(), episode)
    assert episode.score()["red_lights"] == []


@pytest.fixture(scope="module")
def draft():
    return generator.load("draft")


def test_the_pixel_example_stops_for_the_child_in_draft_frames_and_hits_it_when_blind(draft):
    episode = episode_of("child_behind_van", model=draft, seconds=5.5)
    seen = driven_by(pixel_brake.Agent(), episode)
    assert episode.score()["collisions"] == [] and seen[-1].ego.speed == 0
    assert seen[30].ego.speed == seen[0].ego.speed, "it braked before there was a child to see"

    class Blind(pixel_brake.Agent):
        def act(self, seen):
            seen.frames["CAM_FRONT"][:] = 0
            return super().act(seen)

    episode = episode_of("child_behind_van")
    driven_by(Blind(), episode)
    assert [hit["name"] for hit in episode.score()["collisions"]] == ["Child"]


def test_frames_depend_on_the_steering_and_the_seed_and_on_nothing_else(draft):
    episode = episode_of("cut_in", model=draft)

    def frames(seed, steer):
        steps = [episode.reset(seed), *(episode.step(Control(steer=steer)) for _ in range(3))]
        return np.array([step.observation.frames["CAM_FRONT"] for step in steps], float)

    left, right = frames(1, -1), frames(1, 1)
    assert np.array_equal(left, frames(1, -1)) and not np.array_equal(left, frames(2, -1))
    assert np.array_equal(left[0], right[0]) and np.abs(left[3] - right[3]).mean() > 5

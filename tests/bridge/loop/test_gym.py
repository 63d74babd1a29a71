"""The Gymnasium environment."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import bridge
from bridge.loop.gym import COMMANDS, ENV_ID, DriveEnv
from tests.bridge.loop.support import CountingModel, scenario
from tests.bridge.sources.builders import start


def played(env, action):
    """The return, and what the last step gave."""
    env.reset(seed=0)
    total, ended = 0.0, False
    while not ended:
        seen, reward, terminated, truncated, info = env.step(np.array(action, np.float32))
        assert seen in env.observation_space
        total, ended = total + reward, terminated or truncated
    return total, terminated, truncated, info["score"]


@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasiums_checks(tmp_path):
    env = gymnasium.make(f"bridge.loop.gym:{ENV_ID}", source=scenario(tmp_path), model="preview", rig="front")
    check_env(env.unwrapped)


@pytest.mark.parametrize(
    ("init", "action", "total", "terminated", "ending"),
    [
        (None, (0, 0), 50, True, "the route was completed"),
        (None, (0, -1), 10**2 / (2 * 9), False, "the source ended"),
        ({"Ego": start(100), "Parked": start(124.5, 0)}, (0, 0), 21 - 50, True, "the ego collided"),
        # On a circle of 19.9 m, the box's centre is over 6.1 m to the right after 16 m: 14.3 m of the route.
        (None, (0.2, 0), 14.3 - 50, True, "the ego left the road"),
    ],
)
def test_rewards_and_endings(tmp_path, init, action, total, terminated, ending):
    with DriveEnv(scenario(tmp_path, init=init), CountingModel(), rig="front") as env:
        *found, score = played(env, action)
        assert found == [pytest.approx(total, abs=0.1), terminated, not terminated] and score["ending"] == ending
        with pytest.raises(RuntimeError, match="call reset"):
            env.step(np.zeros(2))


def test_what_is_observed_and_rendered(tmp_path):
    env = DriveEnv(scenario(tmp_path), CountingModel(lag=2), render_mode="rgb_array", control_hz=20, seconds=1)
    env.reset(seed=0)
    for _ in range(7):
        seen, *_ = env.step([0, 0.5])
    assert seen["frames"].shape == (6, 16, 32, 3) and seen["frame_age_s"] == pytest.approx([0.25])
    assert seen["speed"] == pytest.approx([10 + 2.5 * 0.35]) and COMMANDS[seen["command"]] == "follow"
    assert seen["route"] == pytest.approx(np.c_[np.arange(5, 51, 5), np.zeros(10)], abs=1e-4)
    assert env.render().shape == (32, 96, 3) and (env.render() == seen["frames"][0, 0, 0]).all()
    assert played(env, (0, -1))[1:3] == (False, True) and env.episode.ending == "the time was up"


def test_a_seed_goes_to_the_model_and_fixes_those_after_it(tmp_path):
    seeds, model = [], CountingModel()
    model.stepper = lambda seed, original=model.stepper: seeds.append(seed) or original(seed)
    env = DriveEnv(scenario(tmp_path), model, rig="front")
    for seed in (7, None, None, 7, None):
        env.reset(seed=seed)
    assert seeds[0] == 7 and seeds[3:] == seeds[:2] and len(set(seeds)) == 3


@pytest.mark.parametrize("action", [[0, np.nan], [0, 0, 0], 1])
def test_a_bad_action_is_refused_and_changes_nothing(tmp_path, action):
    env = DriveEnv(scenario(tmp_path), CountingModel(), rig="front")
    env.reset()
    with pytest.raises(bridge.InputError, match="two finite numbers"):
        env.step(action)
    assert env.step([0, 0])[4]["time_s"] == 0.1


def test_a_vector_of_them_resets_each_by_itself(tmp_path):
    source = scenario(tmp_path, seconds=0.5)
    envs = gymnasium.vector.SyncVectorEnv([lambda: gymnasium.make(ENV_ID, source=source, model=CountingModel())] * 2)
    envs.reset(seed=0)
    steps = [envs.step(np.array([[0, 0], [0, -1]], np.float32)) for _ in range(8)]
    assert [np.argmax([step[column][row] for step in steps]) for row, column in ((0, 2), (1, 3))] == [4, 5]
    assert steps[-1][4]["time_s"].tolist() == [0.2, 0.1]

"""Episodes that draw nothing worth seeing, and so cost little."""

import json
import textwrap
from types import SimpleNamespace

import numpy as np

from bridge.loop import Control
from bridge.loop.episode import Episode
from bridge.loop.opening import open_simulator
from generator.settings import find_model
from tests.bridge.sources.builders import at_time, write_scenario

COAST = Control()


class CountingModel:
    """Its picture of the n-th conditions that it was given is all n, and comes `lag` steps late."""

    size, config, denoiser = (32, 16), find_model("draft"), SimpleNamespace(device="cpu")
    preset, accelerate = "exact", ()

    def __init__(self, lag=0):
        self.lag = lag

    def stepper(self, seed):
        self.given = []
        return self

    def warnings(self, conditions):
        return []

    def step(self, conditions):
        self.given.append(conditions)
        return self._picture(len(self.given) - 1 - self.lag) if len(self.given) > self.lag else None

    def drain(self):
        return [self._picture(index) for index in range(len(self.given) - self.lag, len(self.given))]

    def _picture(self, index):
        views = len(self.given[0].intrinsics)
        return SimpleNamespace(index=index, images=np.full((views, 16, 32, 3), index % 256, np.uint8))


def episode_of(source, *, model=None, played=None, **options):
    played = played if played is not None else {"rig": "front"}
    return Episode(open_simulator(source, **played), model or CountingModel(), **options)


def scenario(folder, *acts, seconds=5, **options):
    """By default Ego's rear axle starts at (100, -2), doing 10 m/s along x. Its box runs from -1 to 3 m, 2 m wide."""
    return write_scenario(folder, *acts, stop=at_time(seconds), **options)


def run(episode, agent=lambda seen: COAST):
    """Every observation."""
    step, seen = episode.reset(), []
    while step.ending is None:
        seen.append(step.observation)
        step = episode.step(agent(step.observation))
    return seen if seen[-1] is step.observation else [*seen, step.observation]


def score_of(source, agent=lambda seen: COAST, **options):
    episode = episode_of(source, **options)
    run(episode, agent)
    return episode.score()


def agent_file(folder, text, name="agent.py"):
    (folder / name).write_text(textwrap.dedent(text), encoding="utf-8")
    return folder / name


def read(folder, name):
    return json.loads((folder / name).read_text())

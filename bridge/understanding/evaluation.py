"""`simreal eval answers`: an assistant's scores, beside those with another scene's Gaussians and with none."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from tqdm import tqdm

from bridge.evaluation.results import Result, evaluation, warn
from bridge.jobs.counts import check_counts
from bridge.understanding.metrics import Said, difference, score
from bridge.understanding.records import Pair
from bridge.understanding.training import example_of, open_pairs
from bridge.understanding.trajectories import constant_velocity
from bridge.understanding.wording import NONE, read_boxes_2d, read_boxes_3d
from generator.errors import InputError, check_seed
from generator.understanding import DEFAULT_FOLDER
from generator.understanding.assistant import Assistant, load_assistant
from generator.understanding.config import TASKS, Task, read_assistant_config, require
from generator.understanding.poses import read_poses, write_poses
from generator.understanding.recipe import PreviewQuestions, Questions, SceneQuestions, StoredQuestions

UNSEEN_SEED = 10**9
"""Recipes count their previews from 0."""
_TOKENS_AT_ONCE = 4096


def evaluate_answers(
    data: str | Path | None = None,
    out: str | Path | None = None,
    *,
    assistant: str | Path = DEFAULT_FOLDER,
    split: str | None = None,
    previews: int = 100,
    questions: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: bool = False,
) -> Result:
    """`data` is records, a labelled data set or a tree of outputs; without it, so many `previews` are made.

    `questions` is the most for each task.
    """
    check_seed(seed)
    check_counts(previews=(previews, 1), questions=(questions, 1))
    config = read_assistant_config(Path(assistant).expanduser())
    require("pycocoevalcap")
    if data is None and config.gaussians == "fitted":
        raise InputError("reads fitted Gaussians, which previews lack; give reconstructions or records", assistant)
    settings = {"data": data, "assistant": assistant, "split": split, "questions": questions, "seed": seed}
    settings["previews"] = previews if data is None else None
    with evaluation("answers", settings, out, overwrite) as result, TemporaryDirectory() as folder:
        pairs = open_pairs(_questions(data, split, previews), config, Path(folder), progress)
        loaded, result["tasks"] = load_assistant(assistant), {}
        for number, task in enumerate(TASKS):
            if own := [pair for pair in pairs if pair.task == task]:
                random = np.random.default_rng([seed, number])
                asked = [own[row] for row in np.sort(random.permutation(len(own))[:questions])]
                said = {"model": _answers(loaded, asked, task, progress)}
                if swapped := with_other_gaussians(asked, pairs, random):
                    said["shuffled"] = _answers(loaded, swapped, f"{task}, shuffled", progress)
                else:
                    warn(result, f"{task} has no other scene to take Gaussians from, so nothing is shuffled")
                result["tasks"][task] = _scored(task, asked, said | _baselines(task, asked, own))
                _check_boxes(result, task, asked)
    return result


def with_other_gaussians(asked: list[Pair], pool: list[Pair], random: np.random.Generator) -> list[Pair]:
    """Each with those of the same views in another scene of the pool. Empty unless all can have such."""
    donors: dict[tuple[str, ...], list[Pair]] = defaultdict(list)
    for pair in {(pair.scene, pair.files): pair for pair in pool}.values():
        donors[pair.views].append(pair)
    scenes, swapped = {views: {pair.scene for pair in own} for views, own in donors.items()}, []
    for pair in asked:
        if len(scenes.get(pair.views, ())) < 2:
            return []
        drawn = (donors[pair.views][random.integers(len(donors[pair.views]))] for _ in count())
        swapped.append(replace(pair, files=next(other for other in drawn if other.scene != pair.scene).files))
    return swapped


def _questions(data: str | Path | None, split: str | None, previews: int) -> Questions:
    path = None if data is None else Path(data).expanduser()
    if path and path.suffix.lower() not in (".json", ".jsonl") and not any(path.glob("*.jsonl")):
        return SceneQuestions(kind="scenes", path=path, split=split)
    if split:
        raise InputError("applies only to a data set", place="--split")
    if path:
        return StoredQuestions(kind="records", path=path)
    return PreviewQuestions(kind="previews", scenes=previews, first_seed=UNSEEN_SEED)


def _answers(assistant: Assistant, pairs: list[Pair], title: str, progress: bool) -> list[Said]:
    """One that runs on is cut at twice the length of the task's longest true answer."""
    most = 2 * max(assistant.answer_length(pair.answer) for pair in pairs)
    at_once = max(1, _TOKENS_AT_ONCE // (assistant.config.tokens + most))
    said: list[Said] = []
    with tqdm(total=len(pairs), desc=title, unit="answer", disable=not progress) as bar:
        for start in range(0, len(pairs), at_once):
            examples = [replace(example_of(p, assistant.config), answer="") for p in pairs[start : start + at_once]]
            said += [(answer.text, answer.confidence) for answer in assistant.answer(examples, most)]
            bar.update(len(examples))
    return said


def _baselines(task: Task, asked: list[Pair], pool: list[Pair]) -> dict[str, list[Said]]:
    """Neither sees any Gaussians. The commonest answer is that of the pool itself, which flatters it."""
    if task == "trajectory":
        paths = [constant_velocity(read_poses(pair.question), len(read_poses(pair.answer))) for pair in asked]
        return {
            "constant_velocity": [(write_poses(np.pad(path, ((0, 0), (0, 5))) + np.eye(7)[6]), 1.0) for path in paths]
        }
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for pair in pool:
        counts[pair.category][pair.answer] += 1
    commonest = {category: own.most_common(1)[0][0] for category, own in counts.items()}
    return {"commonest": [(commonest[pair.category], 1.0) for pair in asked]}


def _scored(task: Task, pairs: list[Pair], said: dict[str, list[Said]]) -> dict[str, Any]:
    scores, scenes = {name: score(task, pairs, own) for name, own in said.items()}, [pair.scene for pair in pairs]
    return {
        "questions": len(pairs),
        "scenes": len(set(scenes)),
        "figures": {name: own.figures for name, own in scores.items()},
        "model_minus": {
            name: difference(scores["model"], own, scenes) for name, own in scores.items() if name != "model"
        },
        "answers": [
            {"scene": pair.scene, "category": pair.category, "question": pair.question, "truth": pair.answer}
            | {name: own[row][0] for name, own in said.items()}
            for row, pair in enumerate(pairs)
        ],
    }


def _check_boxes(result: Result, task: Task, pairs: list[Pair]) -> None:
    if task in ("2dvg", "3dvg"):
        truths = [pair.answer for pair in pairs if pair.answer != NONE]
        if unread := sum(not len(read_boxes_2d(text)[1] if task == "2dvg" else read_boxes_3d(text)) for text in truths):
            warn(result, f"{unread:,} true answers of {task} have no box that can be read, and count as {NONE!r}")

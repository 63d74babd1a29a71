"""Against figures that are worked out by hand."""

from pathlib import Path

import numpy as np
import pytest

from bridge.understanding.evaluation import with_other_gaussians
from bridge.understanding.metrics import difference, score
from bridge.understanding.records import Pair
from generator.understanding.poses import lengthened


def pair(answer="", scene="", views=("front",)):
    return Pair("rdp", "", scene, "?", answer, views, tuple(Path(scene, view) for view in views))


def scored(task, *rows):
    """Each row is the truth and the answer, the surest first."""
    return score(task, [pair(truth) for truth, _ in rows], [(text, -rank) for rank, (_, text) in enumerate(rows)])


def test_text():
    figures = scored("rdp", ("A car, 12.5 m away.", "a CAR 12.4 m away"), ("It is wet today", "")).figures
    assert figures["rouge_l"] == pytest.approx(0.8 / 2)
    assert figures["bleu_1"] == pytest.approx(4 / 6 * np.exp(1 - 9 / 6))
    same = scored("rdp", ("a b c d", "a b c d"), ("e f g h", "e f g h")).figures
    assert same == pytest.approx({"rouge_l": 1, "bleu_1": 1, "bleu_4": 1, "cider": 10})


def test_boxes_in_pictures():
    whole, part, third = (f"<box>(0,0), (10,{bottom})</box>" for bottom in (30, 24, 10))
    rows = (whole, f"{part} {whole}"), (whole, third), ("None.", "None."), (f"<CAM_1>{whole}", f"<CAM_2>{whole}")
    assert scored("2dvg", *rows).figures == pytest.approx({"miou": (0.8 + 1 / 3) / 3, "f1": 2 / 7, "map": 34 / 101})
    assert scored("2dvg", ("None.", "None.")).figures == {"miou": None, "f1": None, "map": None}


def test_boxes_in_space():
    here, near, far = (f"[{x}, -2.0, 0.8, 4.0, 2.0, 1.5, 0.0]" for x in (10, 11.5, 20))
    figures = scored("3dvg", (here, near), (here, far), (here, "[1, 2]")).figures
    assert figures == pytest.approx({"f1": 2 / 5, "precision": 1 / 2, "map": 2 * 34 / 101 / 4})


def test_moves_and_paths():
    rows = ("Turn left.", "LEFT"), ("Go straight.", "Stop."), ("Yield.", "Wait."), ("Stop.", "stop now")
    assert scored("planning", *rows).figures == {"accuracy": 0.5}
    truth, off = lengthened("[PT 0 0 0; 3 0 0; 6 0 0]"), lengthened("[PT 0 0 0; 3 1 0; 9 4 0]")
    figures = scored("trajectory", (truth, off), (truth, "[PT, [")).figures
    assert figures == {"mean_error_m": (3 + 4.5) / 2, "final_error_m": 5.5, "unreadable": 0.5}


def test_the_interval_is_over_scenes_and_not_over_questions():
    right = np.random.default_rng(0).random(200) < 0.5
    rows = [("Stop.", "Stop." if one else "?") for one in right.repeat(5)]
    some, none = scored("planning", *rows), scored("planning", *[("Stop.", "?")] * 1000)
    gap = difference(some, none, np.arange(200).repeat(5))
    assert gap["value"] == pytest.approx(right.mean())
    assert gap["high"] - gap["low"] == pytest.approx(2 * 1.96 * right.std() / np.sqrt(200), rel=0.1)
    assert difference(some, none, ["one"] * 1000) is None


def test_shuffled_gaussians_are_of_the_same_views_in_another_scene():
    pool = [pair(scene=scene, views=views) for scene in "abc" for views in (("front",), ("front", "back"))]
    for own, other in zip(pool, with_other_gaussians(pool, pool, np.random.default_rng(0)), strict=True):
        assert tuple(file.name for file in other.files) == own.views
        assert other.files[0].parent.name != own.scene
    assert with_other_gaussians(pool[:2], pool[:2], np.random.default_rng(0)) == []

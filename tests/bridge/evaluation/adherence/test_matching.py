"""One picture at a time, with boxes in percent of its sides."""

import numpy as np
import pyarrow as pa
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from bridge.evaluation.adherence import read_judge_config
from bridge.evaluation.adherence.config import Group
from bridge.evaluation.adherence.labels import LabelIndex
from bridge.evaluation.adherence.tally import Tally
from bridge.labels.boxes_2d import SCHEMA
from generator.evaluation.detections import Detections, average_precision, iou

CONFIG, SIZE = read_judge_config(), (100, 100)
CAR, ELSEWHERE = (10, 40, 40, 60), (60, 40, 90, 60)
SIDES = ("x_min", "y_min", "x_max", "y_max")


def label(box, category="car", visible=1.0, truncation=0.0, visible_box=None):
    row = {"category": category, "visible_fraction": visible, "truncation": truncation}
    seen = {f"visible_{side}": edge for side, edge in zip(SIDES, visible_box or box, strict=True) if visible}
    return row | dict(zip(SIDES, box, strict=True)) | seen


def judged(*pictures, config=CONFIG, frames=None):
    """Each picture is its labels and its detections: box, class and score."""
    tally = Tally(config, SIZE)
    for number, (labels, found) in enumerate(pictures):
        rows = [{"frame": 0, "camera": "c", "track": f"t{n}", "name": f"n{n}"} | row for n, row in enumerate(labels)]
        index = LabelIndex(pa.Table.from_pylist(rows, SCHEMA), SIZE, config)
        boxes, classes, scores = (np.array([one[part] for one in found]) for part in range(3))
        detections = Detections(boxes.reshape(-1, 4) / 100, scores, classes.astype(object))
        tally.add(number * config.every, "c", index.at(0, "c"), detections)
    return tally.result(frames or len(pictures), config.threshold)


def counts(labels, found):
    overall = judged((labels, found)).overall
    return overall.drawn, overall.missed, overall.invented


def test_figures_worked_out_by_hand():
    walker = (45, 30, 50, 60)
    labels = [label(CAR), label(walker, "pedestrian")]
    result = judged(
        (labels, [(CAR, "truck", 0.99), (walker, "Person", 0.8), (ELSEWHERE, "kite", 0.99)]),
        (labels, [(CAR, "car", 0.92), (ELSEWHERE, "car", 0.95)]),
        (labels, [(CAR, "car", 0.2)]),
    )
    overall = result.overall
    assert (overall.labels, overall.drawn, overall.missed, overall.invented) == (6, 3, 3, 1)
    assert (overall.recall, overall.precision, result.score) == (0.5, 0.75, 0.6)
    # Vehicles go hit, miss, hit, hit: 34 of the 101 recalls are at most a third.
    assert result.groups["vehicle"].ap == pytest.approx((34 + 67 * 0.75) / 101)
    assert result.groups["cycle"].ap is None
    assert overall.ap == pytest.approx((34 + 67 * 0.75 + 34) / 202)
    assert [(one.track, one.name, one.drawn, one.missed) for one in result.objects] == [
        ("t1", "n1", 1, 2),
        ("t0", "n0", 2, 1),
    ]
    assert [(one.frame, one.kind, one.track, one.box, one.score) for one in result.failures[:2]] == [
        (1, "invented", None, ELSEWHERE, 0.95),
        (1, "missed", "t1", walker, None),
    ]
    assert (result.flagged, result.flagged_frames) == (False, [2])


@pytest.mark.parametrize(
    ("cause", "row"),
    [
        ("category", label(CAR, "trailer")),
        ("hidden", label(CAR, visible=0.3)),
        ("hidden", label(CAR, visible=0)),
        ("truncated", label((0, 40, 5, 60), truncation=0.9)),
        ("small", label((10, 40, 20, 45))),
    ],
)
def test_a_label_that_does_not_count_is_neither_missed_nor_invented(cause, row):
    for found in ([], [([row[side] for side in SIDES], "car", 0.99)]):
        result = judged(([row], found))
        assert {key: count for key, count in result.left_out.items() if count} == {cause: 1}
        assert (result.failures, result.flagged, result.flagged_frames) == ([], False, [])
        assert [result.score, result.overall.recall, result.overall.precision, result.overall.ap] == [None] * 4


BIKE, RIDER = (20, 50, 40, 70), (24, 35, 36, 65)
CASES = {
    "a large car that is cut off": ([label((0, 40, 30, 90), truncation=0.9)], [], (0, 1, 0)),
    "the visible part": ([label(CAR, visible_box=(10, 40, 20, 60))], [((10, 40, 20, 60), "car", 0.99)], (1, 0, 0)),
    "the wrong place": ([label(CAR)], [((28, 40, 58, 60), "car", 0.99)], (0, 1, 1)),
    "the wrong group": ([label(CAR)], [(CAR, "person", 0.99)], (0, 1, 1)),
    "two boxes on one car": ([label(CAR)], [(CAR, "car", 0.99), ((12, 40, 48, 62), "bus", 0.98)], (1, 0, 0)),
    "two boxes on one invention": ([], [(CAR, "car", 0.99), (CAR, "truck", 0.98)], (0, 0, 1)),
    "one box on two cars": ([label(CAR), label((12, 40, 42, 60))], [(CAR, "car", 0.99)], (1, 1, 0)),
    "a car before a bus": ([label((5, 10, 95, 62), "bus")], [(CAR, "car", 0.99)], (0, 1, 1)),
    "a person before a hidden car": ([label(CAR, visible=0)], [((20, 42, 25, 61), "person", 0.99)], (0, 0, 1)),
    "a driver": ([label(CAR)], [(CAR, "car", 0.99), ((20, 42, 25, 50), "person", 0.99)], (1, 0, 0)),
    "a rider above the label": ([label(BIKE, "bicycle")], [(BIKE, "bicycle", 0.9), (RIDER, "person", 1)], (1, 0, 0)),
    "a rider within the label": (
        [label((20, 35, 40, 70), "motorcycle")],
        [((22, 55, 38, 70), "motorcycle", 0.9), (RIDER, "person", 1)],
        (1, 0, 0),
    ),
    "the bonnet": ([], [((2, 80, 98, 100), "car", 0.99)], (0, 0, 0)),
    "a car at the bottom edge": ([], [((30, 45, 70, 100), "car", 0.99)], (0, 0, 1)),
    "a tiny invention": ([], [((10, 40, 20, 45), "car", 0.99)], (0, 0, 0)),
    "an unsure invention": ([], [(CAR, "car", 0.7)], (0, 0, 0)),
}


@pytest.mark.parametrize("case", CASES)
def test_drawn_missed_and_invented(case):
    labels, found, expected = CASES[case]
    assert counts(labels, found) == expected


def test_inventions_alone_score_zero():
    result = judged(([], [(CAR, "car", 0.99)]))
    assert (result.score, result.flagged, result.overall.recall, result.overall.precision) == (0, True, None, 0)


def test_skipped_frames_are_flagged_with_their_neighbours():
    good, bad = ([label(CAR)], [(CAR, "car", 0.99)]), ([label(CAR)], [])
    result = judged(good, bad, good, good, bad, config=CONFIG.model_copy(update={"every": 3}), frames=14)
    assert result.flagged_frames == [1, 2, 3, 4, 5, 10, 11, 12, 13]


def test_average_precision_at_its_ends():
    assert average_precision([], [], 0) is None
    assert average_precision([], [], 3) == 0
    assert average_precision([0.2, 0.9, 0.1], [True, True, False], 2) == 1


def random_picture(random):
    def box():
        corner = random.integers(0, 60, 2)
        return np.concatenate([corner, corner + random.integers(15, 35, 2)])

    kinds = random.choice(["car", "bus"], random.integers(0, 7)).tolist()
    labels = [label(box().tolist(), kind, visible=random.choice([1, 1, 1, 0.1])) for kind in kinds]
    near = [(np.array([row[side] for side in SIDES]) + random.normal(0, 3, 4), row["category"]) for row in labels * 2]
    found = []
    for place, kind in near + [(box() + random.random(4), kind) for kind in ("car", "bus")]:
        if not any(iou(place[None], other[0][None]) >= 0.7 for other in found):
            found.append((place, kind, random.random()))
    return labels, found


def coco(pictures, rows):
    data = COCO()
    data.dataset = {"images": [{"id": n} for n in range(len(pictures))], "categories": [{"id": 1}, {"id": 2}]}
    data.dataset["annotations"] = [
        {"id": n, "image_id": image, "category_id": 1 + (kind == "bus"), "bbox": [x0, y0, x1 - x0, y1 - y0]} | more
        for n, (image, kind, (x0, y0, x1, y1), more) in enumerate(rows, start=1)
    ]
    data.createIndex()
    return data


@pytest.mark.parametrize("seed", range(3))
def test_average_precision_is_that_of_pycocotools(seed):
    random = np.random.default_rng(seed)
    pictures = [random_picture(random) for _ in range(40)]
    groups = {kind: Group(categories=(kind,), classes=(kind,)) for kind in ("car", "bus")}
    config = CONFIG.model_copy(update={"groups": groups, "match_iou": 0.5, "min_height": 0, "bonnet": 0})
    # A hidden label is one of COCO's crowds. Copies outside its range of areas take in second boxes on one object.
    truth = [
        (image, row["category"], [row[side] for side in SIDES], {"iscrowd": row["visible_fraction"] < 1, "area": area})
        for image, (labels, _) in enumerate(pictures)
        for row in labels
        for area in (1, *[-1] * 5)
    ]
    found = [
        (image, kind, box, {"score": score, "area": 1})
        for image, (_, detections) in enumerate(pictures)
        for box, kind, score in detections
    ]
    theirs = COCOeval(coco(pictures, truth), coco(pictures, found), "bbox")
    theirs.params.iouThrs = np.array([0.5])
    theirs.evaluate()
    theirs.accumulate()
    expected = theirs.eval["precision"][0, :, :, 0, -1].mean(axis=0)
    ours = judged(*pictures, config=config)
    assert ((expected > 0.2) & (expected < 0.9)).all()
    assert [group.ap for group in ours.groups.values()] == pytest.approx(expected, abs=1e-12)

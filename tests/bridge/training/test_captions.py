import json
import shutil
from collections import Counter
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest

from bridge.training.captions import Fields, model, write_prompts
from bridge.training.captions.fields import with_shared_sky
from generator.errors import InputError
from generator.training.data import UnreadablePicture
from generator.training.datasets import RealData
from tests.bridge.sources.datasets.nuscenes import drive
from tests.bridge.training.support import IN_ORDER, every_clip, file_of, source, write_drive


@pytest.fixture
def described(monkeypatch):
    """Stands in for the model, and lists the pictures that it was shown. It reads a picture's time off its grey."""
    shown = []

    class Greys:
        def __init__(self, name):
            pass

        def describe(self, pictures):
            if "stop" in shown and len(shown) > 2:
                shown.remove("stop")
                raise KeyboardInterrupt
            times = [abs(round((picture.mean() - 20) / drive.GREY_PER_S * 2)) / 2 for picture in pictures]
            shown.extend(times)
            skies = ("night", "daytime")
            return [Fields(skies[view], "foggy", f"view {view}", "car", f"At {t:g} s") for view, t in enumerate(times)]

    monkeypatch.setattr(model, "Captioner", Greys)
    return shown


def captioned(root, **keys):
    clips = source(root, **{"captioner": "some/model"} | IN_ORDER | keys)
    clips.make_captions()
    return clips


def test_each_frame_takes_the_nearest_of_two_captions_a_second(tmp_path, described):
    clips = captioned(write_drive(tmp_path / "a"))
    assert described == [0, 0, 0.5, 0.5, 1, 1]
    expected = tuple(
        tuple(f"night. foggy. view {view}. car. At {time_s:g} s." for view in range(2))
        for time_s in [0] * 3 + [0.5] * 5 + [1] * 3
    )
    assert clips.clips((0,), 11, None)[0].conditions.prompts == expected
    # A view that is taken alone still has the sky of its frame.
    assert {clip.conditions.prompts[0][0][:5] for clip in every_clip(clips, 11, 1)} == {"night"}


def test_captions_are_marked_and_made_once_also_after_a_stop_a_move_or_damage(tmp_path, described, cache):
    root = write_drive(tmp_path / "a")
    described.append("stop")
    with pytest.raises(KeyboardInterrupt):
        captioned(root)
    assert described == [0, 0]
    captioned(root)
    captioned(shutil.move(root, tmp_path / "b"))
    assert described == [0, 0, 0.5, 0.5, 1, 1]
    (file,) = cache.glob("captions/*/*/0*.json")
    stored = json.loads(file.read_text())
    assert (stored["label"], stored["model"], len(stored["captions"])) == ("model-labelled", "some/model", 6)
    file.write_text("{")
    captioned(tmp_path / "b")
    captioned(tmp_path / "b", captioner="other/model")
    assert len(described) == 18


def test_an_unreadable_picture_is_reported_and_captioned_once_it_is_mended(tmp_path, described, caplog):
    root = write_drive(tmp_path / "a")
    file = Path(file_of(source(root).clips((0,), 11, None)[0].picture_ids[10][1]))
    whole = file.read_bytes()
    file.write_bytes(b"lost")
    clips, faults = captioned(root), 0
    assert f"Not captioned: {file}" in caplog.text
    for number in range(22):
        try:
            clips.clips((0, number), 1, 1)
        except UnreadablePicture as fault:
            faults += fault.file == str(file)
    assert faults == 3
    file.write_bytes(whole)
    assert len(every_clip(captioned(root), 1, 1)) == 22
    assert len(described) == 6


def test_time_and_weather_each_go_by_majority():
    views = [Fields("night", "rainy", "a"), Fields("daytime", "rainy", "b"), Fields("daytime", "foggy", "c")]
    assert with_shared_sky(views) == [Fields("daytime", "rainy", place) for place in "abc"]


def test_fields_are_shuffled_and_the_last_three_dropped_at_the_papers_rates():
    config, random = RealData(kind="videos", path="."), np.random.default_rng(0)
    clips = [write_prompts([[Fields(*"twsod")]] * 2, config, random) for _ in range(5000)]
    assert all(first == second for first, second in clips)
    orders = [tuple(clip[0][0].removesuffix(".").split(". ")) for clip in clips]
    kept = Counter(field for order in orders for field in order)
    np.testing.assert_allclose([1 - kept[field] / 5000 for field in "twsod"], [0, 0, 0.04, 0.08, 0.16], atol=0.012)
    assert {order for order in orders if len(order) == 5} == set(permutations("twsod"))


@pytest.mark.parametrize(
    ("tidy", "answer", "field"),
    [
        (model.phrase, " City  Street. It has", "city street"),
        (model.object_list, " A car, 2 trees and a car, bus. More", "car, trees, bus"),
        (model.object_list, "car, car, traffic li", "car"),
        (model.object_list, " [Car, Bus, People]", "car, bus, people"),
        (model.object_list, " [Black car, Tree].", "black car, tree"),
        (model.object_list, "", ""),
        (model.sentences, "In this image we can see a bus.\nIt is 2.5 m wide. Third. And", "A bus. It is 2.5 m wide"),
        (model.sentences, " a road with trees,", "A road with trees"),
    ],
)
def test_answers_are_tidied(tidy, answer, field):
    assert tidy(answer) == field


def test_a_folder_that_is_no_model_is_named(tmp_path):
    with pytest.raises(InputError, match=f"{tmp_path}: captioner: cannot be loaded as a vision-language model"):
        model.Captioner(str(tmp_path))


def test_a_real_model_describes_a_real_street(samples):
    keys = {"captioner": "HuggingFaceTB/SmolVLM-256M-Instruct", "cameras": ["CAM_FRONT"], "allow_missing": ["map"]}
    clips = captioned(samples / "data/nuscenes/v1.0-mini", fps=1, **keys)
    fields = Fields(*clips.clips((0,), 1, 1)[0].conditions.prompts[0][0].split(". ", 4))
    assert fields.time == "daytime"
    assert fields.weather in ("clear sky", "cloudy", "overcast")
    assert any(word in fields.surroundings for word in ("street", "road", "city", "intersection"))
    assert any(word in fields.objects for word in ("car", "vehicle"))
    assert len(fields.description.split()) > 4

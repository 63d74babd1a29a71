import json

import numpy as np

import bridge
from bridge.evaluation.adherence import Judge, read_judge_config
from bridge.jobs.output import output_folder
from generator.evaluation.detections import Detections


def convert(out, to):
    return bridge.convert("cut_in", out, to=to, seconds=0.1, rig="front", overwrite=True)


def test_overwriting_removes_what_the_last_job_wrote_and_nothing_else(tmp_path):
    assert {"labels", "report.html"} <= set(convert(tmp_path, "preview")["files"])
    (tmp_path / "nuscenes").mkdir()
    convert(tmp_path, "scene")
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["nuscenes", "run.json", "scene"]


def test_the_users_own_labels_in_a_result_of_the_first_release_survive(tmp_path):
    run = convert(tmp_path, "scene")
    del run["files"]
    (tmp_path / "run.json").write_text(json.dumps(run, default=str))
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/mine.txt").write_text("weeks of work")
    assert "renamed to kept-1-labels" in convert(tmp_path, "preview")["warnings"][0]
    assert not convert(tmp_path, "preview")["warnings"]
    assert (tmp_path / "kept-1-labels/mine.txt").read_text() == "weeks of work"
    assert (tmp_path / "labels/boxes_2d.parquet").is_file()


def test_a_page_of_the_users_is_neither_removed_nor_replaced(tmp_path):
    convert(tmp_path, "preview")
    (tmp_path / "report.html").write_text("mine")
    nothing = Judge(read_judge_config(), lambda pictures: [Detections(np.zeros((0, 4)), np.zeros(0), np.array([]))])
    assert "so it is kept" in bridge.evaluate_adherence(tmp_path, detector=nothing)["warnings"][0]
    convert(tmp_path, "scene")
    assert "renamed to kept-1-report.html" in convert(tmp_path, "preview")["warnings"][0]
    assert (tmp_path / "kept-1-report.html").read_text() == "mine" != (tmp_path / "report.html").read_text()


def test_recorded_images_outlive_other_commands(tmp_path):
    with output_folder(tmp_path, "record", {}, False, ["images"]) as output:
        (output.folder / "images").mkdir()
    convert(tmp_path, "scene")
    assert (tmp_path / "images").is_dir()


def test_a_result_outlives_a_report_that_cannot_be_made(tmp_path):
    with output_folder(tmp_path, "render", {}, False) as output:
        (output.folder / "surround.mp4").write_text("dear video")
    assert (tmp_path / "surround.mp4").read_text() == "dear video"
    assert output.record["warnings"][0].startswith("there is no report.html")

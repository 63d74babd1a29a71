"""A batch that exports another batch's clips as one data set."""

import json
import shutil

import pytest

import bridge
from bridge.batch.sources import Search
from bridge.exports.report import view
from tests.bridge.batch.support import jobs_in, simreal
from tests.bridge.exports.support import contents, flag, rendered, street, tables


@pytest.fixture
def runs(tmp_path):
    for shade, name in enumerate("ab"):
        rendered(street(3), tmp_path / "Läufe 1" / name, flagged=[], shade=shade)
    (tmp_path / "Läufe 1/batch.json").write_text("{}")
    return tmp_path / "Läufe 1"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "Daten [ü]"


def export(runs, out, to="nuscenes"):
    return simreal("batch", "convert", runs, "-o", out, "--to", to, "--jobs", 1, *["--skip-flagged"] * (to != "clipgt"))


def reused(out):
    return {name: job["reused"] for name, job in jobs_in(out).items()}


def pictures(folder):
    return sorted(file.read_bytes() for file in folder.rglob("*.jpg"))


def test_the_data_set_follows_a_new_verdict_and_a_new_video(runs, out, tmp_path):
    assert export(runs, out) == 0
    assert len(pictures(out / "nuscenes")) == 6
    (mine := out / "nuscenes/maps/expansion.json").write_text("{}")
    (killed := out / "nuscenes/.simreal-partial-0").mkdir()
    assert export(runs, out) == 0
    assert reused(out) == {"a": True, "b": True} and mine.exists() and not killed.exists()

    flag(runs / "a", [1])
    assert export(runs, out) == 0
    assert reused(out) == {"a": False, "b": True} and len(before := pictures(out / "nuscenes")) == 5
    assert [job.get("left_out") for job in jobs_in(out).values()] == [1, None] and jobs_in(out)["a"]["remarks"]

    shutil.copy(rendered(street(3), tmp_path / "other", shade=7) / "video/CAM_FRONT.mp4", runs / "b/video")
    assert export(runs, out) == 0
    assert reused(out) == {"a": True, "b": False}
    assert before != pictures(out / "nuscenes") == sorted(pictures(out / "a") + pictures(out / "b"))


def test_a_clip_without_a_good_frame_is_skipped_and_one_without_a_verdict_fails(runs, out, capsys):
    flag(runs / "a", [0, 1, 2])
    assert export(runs, out) == 0
    assert list(json.loads((out / "batch.json").read_text())["skipped"]) == [str(runs / "a")]
    assert len(tables(out / "nuscenes")["scene"]) == 1 and "every frame is flagged: 1" in capsys.readouterr().err

    (runs / "b/adherence.json").unlink()
    assert export(runs, out) == 2
    assert "is still the data set of an earlier run" in capsys.readouterr().err
    assert "data_set" not in json.loads((out / "batch.json").read_text())

    flag(runs / "b", [0, 1, 2])
    assert export(runs, out) == 2
    assert "every frame of every clip is flagged" in capsys.readouterr().err


def test_what_the_user_keeps_in_the_data_sets_place_is_not_lost(runs, out):
    bridge.run_batch("convert", [runs / "a"], out, to="clipgt", jobs=1)
    for folder in (out / "nuscenes", out / "clipgt/b"):
        folder.mkdir()
        (folder / "mine.txt").write_text("mine")
    before = contents(out)
    with pytest.raises(bridge.InputError, match="nuscenes: is where the data set goes"):
        bridge.run_batch("convert", [runs], out, to="nuscenes")
    assert contents(out) == before
    assert export(runs, out, "clipgt") == 0
    assert (out / "clipgt/kept-1-b/mine.txt").exists() and contents(out / "clipgt/b") == contents(out / "b/clipgt")

    (out / "clipgt/merged.json").write_text("{}")
    with pytest.raises(bridge.InputError, match=r"merged\.json"):
        bridge.run_batch("convert", [runs], out, to="clipgt")


def test_the_index_shows_a_verdict_that_came_after_the_batch(runs, out):
    assert export(runs / "a", out, "clipgt") == 0
    assert '"adherence":{' not in view(out).read_text()
    flag(out / "a", [])
    assert '"adherence":{' in view(out).read_text()


def test_a_batch_with_a_data_set_as_a_source(runs, out):
    assert export(runs / "a", out) == 0
    with pytest.raises(bridge.InputError, match="holds a source"):
        bridge.run_batch("convert", [out / "nuscenes"], out, to="nuscenes")
    search = Search(runs, {})
    assert [source.path for source in search.sources([out])] == [out / "a/scene"] and not search.skipped
    with pytest.raises(bridge.InputError, match="is a batch; give one job's folder"):
        bridge.evaluate_adherence(out)

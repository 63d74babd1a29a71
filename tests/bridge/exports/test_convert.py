"""What holds for all formats."""

import json
import re
import sys

import pytest

import bridge
from bridge.jobs.formats import EXPORTS
from tests.bridge.exports.support import contents, rendered, simreal, stored, street, tables


@pytest.fixture
def run(tmp_path):
    return rendered(street(6), tmp_path / "<b>=run", flagged=[1, 4])


def test_exports_into_a_rendered_folder_are_added_to_it(run, capsys):
    before = contents(run)
    assert simreal("convert", run, "-o", run, "--to", "nuscenes") == 2
    for to in (*EXPORTS, "nuscenes"):
        assert simreal("convert", run, "-o", run, "--to", to, "--overwrite", "--seconds", 0.3) == 0
    after, record = contents(run), json.loads((run / "run.json").read_text())
    assert all(after[name] == data for name, data in before.items() if name != "run.json")
    assert record["model"] == "mine" and record["frames"] == 6 and set(EXPORTS) <= set(record["files"])
    assert {to: about["pictures"] for to, about in record["exports"].items() if about["frames"] == 3} == {
        **dict.fromkeys(("nuscenes", "opendwm", "rerun"), "video"),
        **dict.fromkeys(("clipgt", "conditions")),
    }
    assert len(list(run.rglob("*.jpg"))) == 3 == bridge.load(run / "nuscenes").frames
    assert "Wrote 3 frames" in capsys.readouterr().out
    assert all(re.fullmatch(r"[\w./-]+", name) for name in after)


def test_a_folder_without_video_keeps_its_other_exports_unless_its_scene_changes(tmp_path):
    bridge.convert(stored(street(1), tmp_path / "plain"), out := tmp_path / "out", to="clipgt")
    assert bridge.convert(out, out, to="conditions", overwrite=True)["files"] == ["clipgt", "conditions", "scene"]
    assert bridge.convert(out, out, to="conditions", overwrite=True, rig="front3")["files"] == ["conditions", "scene"]
    assert len(bridge.load(out).rig.cameras) == 3 and not (out / "clipgt").exists()


def test_drives_that_differ_only_in_their_pictures_get_other_tokens(tmp_path):
    tokens = set()
    for shade in (0, 9):
        video = rendered(street(1), tmp_path / f"run{shade}", shade=shade) / "video/CAM_FRONT.mp4"
        notes = bridge.convert(video, tmp_path / str(shade), to="nuscenes")["exports"]["nuscenes"]["notes"]
        assert any("has no boxes" in note for note in notes)
        tokens.add(tables(tmp_path / str(shade) / "nuscenes")["scene"][0]["token"])
    assert len(tokens) == 2


def test_a_folder_of_the_users_with_a_formats_name_is_kept(run):
    (run / "clipgt").mkdir()
    (run / "clipgt/mine.txt").write_text("mine")
    bridge.convert(run, run, to="clipgt", overwrite=True)
    assert [file.read_text() for file in run.rglob("mine.txt")] == ["mine"]


def test_another_programs_run_file_is_not_added_to(run):
    (run / "run.json").write_text('{"mine": 1}')
    with pytest.raises(bridge.InputError, match="was not written by simreal"):
        bridge.convert(run, run, to="clipgt", overwrite=True)
    assert (run / "run.json").read_text() == '{"mine": 1}'


def test_conditions_have_the_prompts_that_were_used(run, tmp_path):
    def lines(name, **options):
        bridge.convert(run, tmp_path / name, to="conditions", **options)
        return [json.loads(line) for line in (tmp_path / name / "conditions/frames.jsonl").read_text().splitlines()]

    used = [(line["frame"], *line["prompts"]) for line in lines("used", skip_flagged=True)]
    assert used == [(0, "early."), (2, "early."), (3, "CAM_FRONT."), (5, "CAM_FRONT.")]
    assert sorted(int(file.stem) for file in (tmp_path / "used").rglob("*.png")) == [0, 0, 2, 2, 3, 3, 5, 5]
    assert lines("other", weather="night")[0]["prompts"][0].startswith("night.")


@pytest.mark.parametrize("option", [{"rig": "waymo"}, {"fps": 5}, {"weather": "rain"}, {"map": "other.xodr"}])
def test_options_that_the_video_does_not_show_are_refused(run, tmp_path, option):
    for source in (run, run / "scene"):
        with pytest.raises(bridge.InputError, match=f"does not show the scene that --{next(iter(option))} makes"):
            bridge.convert(source, tmp_path / "out", to="nuscenes", **option)
    assert not (tmp_path / "out").exists()
    with pytest.raises(bridge.InputError, match="does not show the scene"):
        bridge.convert(run, run, to="conditions", overwrite=True, **option)


def test_skip_flagged_needs_a_verdict_and_something_to_keep(run, tmp_path):
    for source, to, message in [
        (run, "clipgt", "not to clipgt"),
        (stored(street(1), tmp_path / "plain"), "nuscenes", "not a folder with video"),
        (rendered(street(1), tmp_path / "unjudged"), "nuscenes", "simreal eval adherence"),
        (rendered(street(1), tmp_path / "bad", flagged=[0]), "opendwm", "flags every frame"),
    ]:
        with pytest.raises(bridge.InputError, match=message):
            bridge.convert(source, tmp_path / "out", to=to, skip_flagged=True)


def test_a_short_or_missing_video_is_named(run, tmp_path):
    video = run / "video/CAM_FRONT.mp4"
    (rendered(street(2), tmp_path / "short") / "video/CAM_FRONT.mp4").replace(video)
    with pytest.raises(bridge.InputError, match=r"CAM_FRONT\.mp4: has 2 frames, but the scene has 6"):
        bridge.convert(run, tmp_path / "out", to="opendwm")
    video.unlink()
    with pytest.raises(bridge.InputError, match=r"CAM_FRONT\.mp4: cannot be read"):
        bridge.convert(run, tmp_path / "out", to="nuscenes")


def test_frames_that_carla_never_sent_are_left_out(run, tmp_path):
    record = json.loads((run / "run.json").read_text()) | {"missing_images": {"CAM_FRONT": [2]}}
    (run / "run.json").write_text(json.dumps(record))
    bridge.convert(run, tmp_path / "out", to="nuscenes", fps=10)
    frames = [int(row["filename"][-10:-4]) for row in tables(tmp_path / "out/nuscenes")["sample_data"] if row["width"]]
    assert frames == [0, 1, 3, 4, 5]


def test_an_export_is_not_replaced_by_what_is_read_from_it(run, tmp_path):
    bridge.convert(run, out := tmp_path / "out", to="nuscenes")
    with pytest.raises(bridge.InputError, match="holds the source in nuscenes/"):
        bridge.convert(out / "nuscenes", out, overwrite=True)


def test_a_missing_extra_is_told_before_the_source_is_read(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rerun", None)
    with pytest.raises(bridge.InputError, match=r"pip install 'simreal\[rerun\]'"):
        bridge.convert("no such source", tmp_path, to="rerun")

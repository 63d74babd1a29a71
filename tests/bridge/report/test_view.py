"""`simreal view`, and what stays out of a page."""

import json
import os
import shutil
import webbrowser
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.cli.app import main
from bridge.exports.report import OWNED, output_page
from bridge.exports.report.privacy import Privacy
from tests.bridge.report.support import MARKUP, crossing, write_output


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return write_output(tmp_path_factory.mktemp("view") / "out", crossing(3))


@pytest.fixture
def out(made, tmp_path):
    return shutil.copytree(made, tmp_path / "my out #1")


@pytest.fixture(autouse=True)
def opened(monkeypatch):
    """The addresses given to the browser, on Linux with no display."""
    addresses = []
    monkeypatch.setattr(webbrowser, "open", lambda address: addresses.append(address) or True)
    monkeypatch.setattr("sys.platform", "linux")
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"):
        monkeypatch.delenv(name, raising=False)
    return addresses


def test_the_page_is_opened_only_where_there_is_a_display(out, opened, monkeypatch, capsys):
    assert main(["view", str(out)]) == 0 and not opened
    said = capsys.readouterr()
    assert said.out == f"{out / 'report.html'}\n" and "no display" in said.err
    monkeypatch.setenv("DISPLAY", ":0")
    assert main(["view", str(out), "--no-open"]) == main(["view", str(out / "scene")]) == 0
    assert opened == [(out / "report.html").as_uri()]


def test_an_output_of_the_earlier_release_gets_the_same_page(out):
    page = (out / "report.html").read_bytes()
    shutil.rmtree(out / "labels")
    for name in OWNED:
        (out / name).unlink(missing_ok=True)
    assert main(["view", str(out)]) == 0 and (out / "report.html").read_bytes() == page


def test_a_page_is_written_again_only_if_it_is_out_of_date(out):
    page = out / "report.html"
    before = page.stat().st_ino
    assert main(["view", str(out)]) == 0 and page.stat().st_ino == before
    os.utime(page, (0, 0))
    assert main(["view", str(out)]) == 0 and page.stat().st_mtime > 0


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("report.html", "mine", "report.html: was not written by simreal"),
        ("surround.mp4", "no video", "surround.mp4: cannot be read as a video"),
        ("score.json", "{}", "score.json: driving_score"),
        ("adherence.json", "{", "adherence.json: line 1: not valid JSON"),
        ("run.json", "[]", "run.json: expected keys"),
        ("run.json", json.dumps({"size": [64, 64]}), "but the scene's views of 64x64 need 64x128"),
    ],
)
def test_a_bad_file_is_named_and_kept(out, file, content, cause, capsys):
    (out / "report.html").unlink()
    (out / file).write_text(content)
    assert main(["view", str(out)]) == 2 and cause in capsys.readouterr().err
    assert (out / file).read_text() == content and not list(out.glob(".simreal-*"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing"], "no such folder"),
        (["video"], "holds no run.json, batch.json or scene.json"),
        (["labels/cameras.json"], "is a file"),
        ([".", "--export", "run.json"], "ends in .html"),
        ([".", "--export", "missing/a.html"], "cannot be written"),
        ([".", "--recorded"], "no real pictures"),
    ],
)
def test_bad_arguments_are_refused(out, arguments, cause, monkeypatch, capsys):
    monkeypatch.chdir(out)
    assert main(["view", *arguments]) == 2 and cause in capsys.readouterr().err


def test_a_video_too_large_for_one_page_is_refused(out, monkeypatch, capsys):
    monkeypatch.setattr(output_page, "MAX_EMBEDDED_BYTES", 100)
    assert main(["view", str(out), "--export", str(out / "a.html")]) == 2 and "zip" in capsys.readouterr().err


def test_no_folder_of_this_machine_is_in_the_page(tmp_path):
    (secret := tmp_path / "secret project").mkdir()
    (source := secret / "cut in.xosc").write_text("")
    scene = crossing(1)
    scene = replace(scene, origin=replace(scene.origin, files=(source,), repairs=(f"{source}: line 3: made higher",)))
    settings = {
        "source": source,
        "rig": secret / "rig.yaml",
        "host": "secret-host",
        "agent_config": f"{source}+{secret}/b",
    }
    record = {"model": str(secret / "run"), "agent": str(secret / "agent.py"), "agent_error": f'File "{secret}/a.py"'}
    page = (write_output(tmp_path / "out", scene, settings=settings, **record) / "report.html").read_text()
    assert "secret" not in page and tmp_path.name not in page and '"cut in.xosc: line 3: made higher"' in page


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("used /a/b/c.xodr instead of /d/e.xodr, at 3 m/s", "used c.xodr instead of e.xodr, at 3 m/s"),
        (r"'C:\Users\me\a.xosc' and (~/maps/b.xodr)", "'a.xosc' and (b.xodr)"),
        ("/gone/my tests/a.xosc: line 3", "a.xosc: line 3"),
        ("no such folder: /home/me/data/", "no such folder: data/"),
        *((text, text) for text in [*MARKUP, "1 / 2 and/or maps/a.xodr", "https://example.invalid/a/b"]),
    ],
)
def test_paths_become_file_names(text, shown):
    assert Privacy("/gone/my tests/a.xosc").text(text) == shown


@given(st.lists(st.text("abc é#%.-_", min_size=1, max_size=9), min_size=1, max_size=5))
def test_a_known_path_of_any_spelling_is_cut(folders):
    path = "/".join(["/home", *folders, "file.xosc"])
    assert Privacy(path).text(f"see {path}: line 2") == "see file.xosc: line 2"

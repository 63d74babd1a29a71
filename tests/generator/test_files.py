from pathlib import Path

import pytest

from generator.errors import InputError
from generator.files import atomic_file, atomic_folder


def content(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_text() for path in folder.rglob("*")}


def fill(folder, text, names=("done", "a"), **options):
    with atomic_folder(folder, "done", **options) as staged:
        for name in names:
            (staged / name).write_text(text)


def test_a_failed_job_leaves_nothing(tmp_path):
    with pytest.raises(FileNotFoundError):
        fill(tmp_path / "out", "x", names=("done", "no/such"))
    with pytest.raises(KeyboardInterrupt), atomic_file(tmp_path / "file") as staged:
        staged.write_text("half")
        raise KeyboardInterrupt
    assert content(tmp_path) == {}


def test_a_result_is_replaced_only_when_asked_and_the_users_files_stay(tmp_path):
    fill(tmp_path, "old", names=("done", "a", "b"))
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        fill(tmp_path, "new")
    fill(tmp_path, "new", overwrite=True, owned=["b"])
    assert content(tmp_path) == {"done": "new", "a": "new", "notes": "mine"}


def test_a_folder_that_is_no_result_is_never_touched(tmp_path):
    (tmp_path / "a").write_text("mine")
    with pytest.raises(InputError, match="not an earlier result"):
        fill(tmp_path, "new", overwrite=True)
    assert content(tmp_path) == {"a": "mine"}


@pytest.mark.parametrize("failing_move", range(4))
def test_an_interruption_at_any_move_restores_the_earlier_result(tmp_path, monkeypatch, failing_move):
    fill(tmp_path, "old")
    rename, moves = Path.rename, iter(range(99))

    def interrupted(source, target):
        if next(moves) == failing_move:
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fill(tmp_path, "new", overwrite=True)
    assert content(tmp_path) == {"done": "old", "a": "old"}

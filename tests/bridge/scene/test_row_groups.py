import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bridge import InputError
from bridge.scene import ParquetCell, row_groups

VALUES = [bytes([number]) * 1000 for number in range(40)]


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("SIMREAL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(row_groups, "UNPACKED_FROM_BYTES", 10_000)
    pq.write_table(pa.table({"[a].b": VALUES}), tmp_path / "table", row_group_size=20)
    return tmp_path / "table"


def read(file, group):
    """As a new process would."""
    row_groups._column.cache_clear()
    return [ParquetCell(file, "[a].b", group, row).read_bytes() for row in range(20)]


def entries(file):
    return sorted(file.parent.glob("cache/row_groups/*"))


def test_a_large_group_is_unpacked_once_until_the_file_changes(file, monkeypatch):
    assert read(file, 1) == VALUES[20:]
    with monkeypatch.context() as patch:
        patch.delattr(pq, "ParquetFile")
        assert read(file, 1) == VALUES[20:]
    (entry,) = entries(file)
    entry.write_bytes(entry.read_bytes()[:5000])
    assert read(file, 1) == VALUES[20:]
    pq.write_table(pa.table({"[a].b": VALUES[::-1]}), file, row_group_size=20)
    assert read(file, 1) == VALUES[19::-1]


def test_only_idle_entries_make_room(file, monkeypatch, caplog):
    monkeypatch.setattr(row_groups, "MAX_UNPACKED_BYTES", 30_000)
    read(file, 0)
    (first,) = entries(file)
    assert read(file, 1) == VALUES[20:]
    assert entries(file) == [first] and "it is full" in caplog.text
    os.utime(first, (0, 0))
    assert read(file, 1) == VALUES[20:]
    assert len(entries(file)) == 1 and not first.exists()


def test_a_cache_that_cannot_be_written_is_named_and_done_without(file, caplog):
    (file.parent / "cache").touch()
    assert read(file, 0) == VALUES[:20]
    assert "cannot take more" in caplog.text


def test_damage_is_the_files_fault_and_leaves_no_entry(file, caplog):
    file.write_bytes(b"PAR1" + bytes(200) + file.read_bytes()[204:])
    with pytest.raises(InputError, match=r"table.*row 0 of group 0: cannot be read"):
        read(file, 0)
    assert not entries(file) and not caplog.text

import os

import pytest

from cosmos_demo.errors import UserError
from cosmos_demo.storage import atomically


def write_file(draft):
    draft.write_text("new")


def write_folder(draft):
    (draft / "inner").mkdir(parents=True)
    (draft / "inner" / "file").write_text("new")


@pytest.mark.parametrize("write", [write_file, write_folder])
def test_the_contents_are_on_disk_before_they_get_their_name(tmp_path, monkeypatch, write):
    path, synced = tmp_path / "new" / "result", []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.read(file, 9), path.exists())))
    with atomically(path) as draft:
        write(draft)
    assert synced == [(b"new", False)]
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("write", [write_file, write_folder])
@pytest.mark.parametrize(
    ("failure", "raised"), [(OSError(28, "Full"), UserError), (KeyboardInterrupt,) * 2]
)
def test_a_failed_write_leaves_what_was_there(tmp_path, write, failure, raised):
    (path := tmp_path / "result").write_text("old")
    with pytest.raises(raised), atomically(path) as draft:
        write(draft)
        raise failure
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_folder_with_files_is_never_replaced(tmp_path):
    write_folder(path := tmp_path / "result")
    with pytest.raises(UserError, match="could not be written"), atomically(path) as draft:
        draft.mkdir()
    assert (path / "inner" / "file").exists()

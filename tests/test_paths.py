from pathlib import Path

import pytest

from sparring.paths import exists, is_folder


def test_only_a_missing_file_is_absent():
    Path("file").touch()
    assert [exists(Path(name)) for name in ("file", "other", "file/inside")] == [True, False, False]
    assert [is_folder(Path(name)) for name in (".", "file")] == [True, False]
    Path("loop").symlink_to("loop")
    for ask in (exists, is_folder):
        with pytest.raises(OSError, match="symbolic links"):
            ask(Path("loop"))

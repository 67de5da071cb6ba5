import errno
import os

import pytest

from tilewright import InputError, cache
from tilewright.cli import main
from tilewright.files import read_text, write_whole
from tilewright.kernels import toolchain


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NPU_CACHE_HOME", str(tmp_path))


def kilobyte(folder):
    (folder / "data").write_bytes(bytes(1024))


def test_keys_differ_when_only_a_boundary_does():
    assert cache.content_key("ab", "c") != cache.content_key("a", "bc")


def test_a_failed_build_leaves_no_entry():
    def fail(folder):
        kilobyte(folder)
        raise OSError("the disk is full")

    with pytest.raises(OSError, match="full"):
        cache.ensure_entry("kind", "key", fail)
    assert cache.find_entry("kind", "key") is None
    assert (cache.ensure_entry("kind", "key", kilobyte) / "data").is_file()


def test_trimming_removes_what_was_used_longest_ago():
    for age, key in enumerate("abc", 1):
        os.utime(cache.ensure_entry("kind", key, kilobyte), (age, age))
    cache.find_entry("kind", "a")
    cache.trim(2500)
    assert [key for key in "abc" if cache.find_entry("kind", key)] == ["a", "c"]


def test_a_new_entry_brings_the_cache_back_under_its_limit(monkeypatch):
    def megabyte(folder):
        (folder / "data").write_bytes(bytes(1_000_000))

    monkeypatch.setenv("TILEWRIGHT_CACHE_MB", "3")
    for age, key in enumerate("abcde", 1):
        os.utime(cache.ensure_entry("kind", key, megabyte), (age, age))
    os.utime(cache.cache_home() / "trimmed", (0, 0))
    cache.ensure_entry("kind", "f", megabyte)
    assert [key for key in "abcdef" if cache.find_entry("kind", key)] == ["d", "e", "f"]
    assert 3_000_000 < cache.bytes_in(cache.cache_home()) <= 3 << 20
    assert main(["cache", "clear"]) == 0
    assert cache.bytes_in(cache.cache_home()) == 0


def test_set_up_is_announced_once_and_only_if_someone_watches(monkeypatch, capsys):
    cache.ensure_entry("kind", "piped", kilobyte, set_up="one part")
    monkeypatch.setenv("TILEWRIGHT_PROGRESS", "1")
    for _ in range(2):
        cache.ensure_entry("kind", "asked", kilobyte, set_up="another")
    assert capsys.readouterr().err == "tilewright: first use: compiling another ...\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "x").write_bytes("é\r\nb\n".encode(encoding))
    assert read_text(tmp_path / "x") == "é\nb\n"


def test_a_file_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot write .*missing"):
        write_whole(tmp_path / "missing" / "x", b"")


@pytest.mark.parametrize("damaged", [b"", bytes(512), b"x" * 1024, None])
def test_a_damaged_entry_is_built_again(damaged):
    file = cache.ensure_entry("kind", "key", kilobyte) / "data"
    file.unlink()
    if damaged is not None:
        file.write_bytes(damaged)
        os.utime(file, (1, 1))
    assert cache.find_entry("kind", "key") is None
    assert (cache.ensure_entry("kind", "key", kilobyte) / "data").read_bytes() == bytes(1024)


def test_an_entry_whose_times_alone_changed_is_kept():
    os.utime(cache.ensure_entry("kind", "key", kilobyte) / "data", (1, 1))
    assert cache.find_entry("kind", "key")


def test_a_full_disk_gets_a_message():
    def fill(folder):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(InputError, match=r"cannot write to the cache .*No space"):
        cache.ensure_entry("kind", "key", fill)


def test_libraries_build_in_a_cache_whose_path_has_a_percent_sign(tmp_path, monkeypatch):
    def write(folder):
        (folder / "f.c").write_text("int f(void) { return 1; }")
        return folder / "f.c"

    monkeypatch.setenv("NPU_CACHE_HOME", str(tmp_path / "my%20cache"))
    assert toolchain.shared_library("key", write).is_file()

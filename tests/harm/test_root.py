"""Run as root, iosat is safe in other users' directories and leaves no root-owned files there."""

import json
import os
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

import iotop_sat
from tests.support.needs import need_programs, need_root
from tests.support.people import STRANGER, as_user, give_away, roots_files_in, with_mounts
from tests.support.running import eventually, iosat, refusal, started

LOG = Path(__file__).parents[1] / "cases/log-v12-idle-await.txt"
WRITERS = {"report": ("report", LOG, "-o"), "textfile": ("export", "--textfile"), "recording": ("0.1", 1, "--record")}


@pytest.fixture
def shared():
    """A world-writable directory with the sticky bit, like /tmp."""
    need_root()
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o1777)
        yield Path(name)


@pytest.fixture
def home(shared, monkeypatch):
    (shared / "home").mkdir()
    os.chown(shared / "home", STRANGER, STRANGER)
    for name in ("XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MPLCONFIGDIR", "SUDO_UID"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(shared / "home"))
    return shared / "home"


def planted(link, target):
    link.symlink_to(target)
    os.lchown(link, STRANGER, STRANGER)
    return link


@pytest.mark.parametrize("words", WRITERS.values(), ids=WRITERS)
def test_output_is_never_written_through_another_users_symlink(shared, tmp_path, words):
    (tmp_path / "empty").touch()
    for path in (
        planted(shared / "to-a-file", tmp_path / "empty"),
        planted(shared / "to-nothing", tmp_path / "new"),
        planted(shared / "to-a-folder", tmp_path) / "new",
    ):
        assert "another user's link" in refusal(*words, path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("empty", "")]


def test_a_scratch_file_is_never_created_through_another_users_symlink(shared, tmp_path):
    assert "another user's link" in refusal("probe", planted(shared / "to-a-folder", tmp_path))


def test_a_path_into_another_namespace_is_followed_or_refused(tmp_path):
    prefix = with_mounts(f"mount -t tmpfs theirs {tmp_path}")
    with subprocess.Popen([*prefix, "sh", "-c", "echo; cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        theirs = Path(f"/proc/{other.pid}/root{tmp_path}")
        iosat(0.1, 1, "--record", theirs / "r")
        assert ((theirs / "r").exists(), (tmp_path / "r").exists()) == (True, False)
        assert "another mount namespace" in refusal(theirs, 0.1, 1)
        assert "another mount namespace" in refusal("probe", theirs)


def test_root_that_cannot_change_its_ids_still_reads_a_users_baselines(home):
    need_programs("setpriv")
    (folder := home / ".local/state/iosat").mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "samples/baselines-v1.json", folder / "baselines.json")
    os.chown(folder, STRANGER, STRANGER)
    shown = iosat("baseline", "show", "--json", prefix=["setpriv", "--bounding-set=-setgid,-setuid"])
    assert len(json.loads(shown.stdout)["devices"]) == 1


def test_another_users_file_is_not_replaced(shared):
    (shared / "out").touch(0o666)
    os.chown(shared / "out", STRANGER, STRANGER)
    assert "belongs to another user" in refusal("export", "--textfile", shared / "out")


def test_a_replaced_file_keeps_its_mode_and_a_link_of_ones_own_is_followed(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    with started("export", "--textfile", tmp_path / "link"):
        eventually((tmp_path / "real").read_text)
    assert stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o600
    assert (tmp_path / "link").is_symlink()


@pytest.mark.slow
def test_no_root_owned_file_is_left_in_a_users_home(home, disk, monkeypatch):
    need_programs("fio")
    package = Path(iotop_sat.__file__).parent
    shutil.copytree(package, home / "iotop_sat", ignore=shutil.ignore_patterns("__pycache__"))
    for path in home.rglob("*"):
        os.chown(path, STRANGER, STRANGER)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.chdir(home)
    iosat("baseline", "capture", disk.mount, "--active", "--seconds", 1)
    iosat("0.1", 2, "--record", "night.iosat")
    iosat("report", "night.iosat", "-o", "night.html")
    iosat("bench", "commit", disk.mount, "--seconds", 0.1, "--file-size", "1M", "-o", "results/today")
    assert (home / "results/today/result.json").exists()
    assert roots_files_in(home) == []
    assert disk.name in iosat("baseline", "show", prefix=as_user()).stdout


@pytest.mark.slow
def test_under_sudo_both_the_users_and_roots_baselines_are_used(home, disk, shared, monkeypatch):
    def shown(prefix=()):
        devices = json.loads(iosat("baseline", "show", "--json", prefix=prefix).stdout)["devices"]
        return {device["name"] for device in devices}

    give_away(disk.mount)
    iosat("baseline", "capture", disk.mount, "--active", "--seconds", 1, prefix=as_user())
    (shared / "passwd").write_text(f"person:x:{STRANGER}:{STRANGER}::{home}:/bin/sh\n")
    roots = shared / "root/.local/state/iosat"
    roots.mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "samples/baselines-v1.json", roots / "baselines.json")
    root = ["env", f"HOME={shared}/root"]
    sudo = [*with_mounts(f"mount --bind {shared}/passwd /etc/passwd"), *root, f"SUDO_UID={STRANGER}"]

    assert shown(sudo) == shown(root) | {disk.name}
    assert len(shown(root)) == 1
    (sample,) = json.loads(iosat(disk.name, "--json", 0.5, 1, prefix=sudo).stdout)["devices"]
    assert sample["r_baseline_source"] == "probed"
    iosat("baseline", "clear", disk.name, prefix=sudo)
    assert shown(as_user()) == set()
    assert roots_files_in(home) == []

"""How the standalone file and iosat.pyz start. A script stands in for the bundled Python, so nothing is downloaded."""

import os
import shutil
import subprocess
import sys
import zipapp
from pathlib import Path

import pytest

from scripts.release import ROOT
from scripts.release.standalone import write_standalone
from tests.support.needs import need_linux, need_programs, need_root

FAKE_PYTHON = '#!/bin/sh\n[ "$2" = -V ] || { echo "$0"; shift 3; printf "<%s>" "$@"; }\n'
IN_MEMORY = "mount -n -t tmpfs -o mode=755 run /run; mount -n -t tmpfs shm /dev/shm"
AS_NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"


def build(folder, python=FAKE_PYTHON, machine=None):
    (folder / "bundle/libexec").mkdir(parents=True)
    (folder / "bundle/libexec/iosat").write_text(python)
    (folder / "bundle/libexec/iosat").chmod(0o755)
    (folder / "bundle/padding").write_bytes(os.urandom(1 << 20))
    return write_standalone(folder / "bundle", machine or os.uname().machine, folder / "iosat")


def shell(folder, script, mounts=IN_MEMORY):
    """Run a script in `folder`, with its own empty /run and /dev/shm."""
    need_linux()
    need_root()
    folder.chmod(0o755)
    command = ["unshare", "--mount", "sh", "-ec", f"{mounts}\n{script}"]
    return subprocess.run(command, cwd=folder, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)


def the_error(run):
    assert (run.returncode, run.stdout) == (1, "")
    (line,) = run.stderr.splitlines()
    return line


@pytest.mark.parametrize("interpreter", ["dash", "bash"])
def test_it_unpacks_once_into_a_private_directory_and_later_needs_no_other_program(tmp_path, interpreter):
    need_programs(interpreter)
    build(tmp_path)
    start = f"{shutil.which(interpreter)} iosat"
    run = shell(tmp_path, f"{start} 'a b' '' '*'; echo; PATH=/none {start}; echo; stat -c %a /run/*")
    first, arguments, second, _, mode = run.stdout.splitlines()
    assert first == second
    assert first.startswith("/run/iosat-")
    assert (arguments, mode, run.stderr) == ("<a b><><*>", "700", "")


def test_simultaneous_first_starts_leave_one_copy(tmp_path):
    build(tmp_path)
    run = shell(tmp_path, "for _ in 1 2 3 4 5 6; do ./iosat >/dev/null & done; wait; ls /run /run/*/")
    assert (run.stdout.count("iosat-"), run.stderr) == (2, "")  # the entry, and the heading of its own listing


@pytest.mark.parametrize("options", ["noexec", "size=3m", "ro"])
def test_it_skips_a_place_that_it_cannot_use_and_leaves_nothing_there(tmp_path, options):
    build(tmp_path)
    run = shell(tmp_path, f"mount -n -o remount,{options} /run; ./iosat; echo; ls -A /run")
    assert run.stdout.startswith("/dev/shm/iosat-")
    assert (run.stdout.splitlines()[2:], run.stderr) == ([], "")


def test_it_never_runs_a_copy_that_another_user_made(tmp_path):
    build(tmp_path)
    run = shell(
        tmp_path,
        f"""mount -n -o remount,noexec /run; {AS_NOBODY} ./iosat >/dev/null
        theirs=$(echo /dev/shm/iosat-*); mv $theirs ${{theirs%-*}}-0; XDG_RUNTIME_DIR=${{theirs%-*}}-0 ./iosat""",
    )
    assert "set IOSAT_UNPACK_DIR" in the_error(run)


def test_with_no_place_for_programs_it_says_so_and_its_remedy_works(tmp_path):
    build(tmp_path)
    mounts = f"{IN_MEMORY}; mount -n -o remount,noexec /run; mount -n -o remount,noexec /dev/shm"
    remedy = the_error(shell(tmp_path, "XDG_RUNTIME_DIR=$PWD/none ./iosat", mounts)).partition("make one: ")[2]
    assert shell(tmp_path, f"{remedy.replace('sudo ', '')}; ./iosat", mounts).stdout.startswith("/run/iosat/iosat-")
    check = shell(tmp_path, "./iosat check", mounts)
    assert (check.returncode, check.stdout[:15]) == (3, "IOSAT UNKNOWN -")
    assert shell(tmp_path, "mkdir 'a b'; IOSAT_UNPACK_DIR='a b' ./iosat", mounts).stdout.startswith("a b/iosat-")


@pytest.mark.parametrize(
    ("options", "damage", "message"),
    [
        ({}, "truncate -s -1000 iosat", "copy it again"),
        ({"machine": "s390x"}, "true", "this file is for Linux s390x"),
        ({"python": "#!/no/such/glibc\n"}, "true", "it needs glibc 2.17"),
    ],
)
def test_a_file_that_cannot_work_gives_one_line_and_leaves_nothing(tmp_path, options, damage, message):
    build(tmp_path, **options)
    assert message in the_error(shell(tmp_path, f"{damage}; ./iosat || {{ ls -A /run; exit 1; }}"))


def old_python():
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    found = [*pyenv.glob("versions/3.[6-8].*/bin/python3"), *Path("/usr/bin").glob("python3.[6-8]")]
    if not found:
        pytest.skip("needs Python 3.6, 3.7 or 3.8")
    return min(found)


def test_the_pyz_hands_over_to_a_newer_python_or_says_what_it_needs(tmp_path):
    (app := tmp_path / "app").mkdir()
    shutil.copy(ROOT / "scripts/single_file_main.py", app / "__main__.py")
    (app / "_bootstrap.py").write_text("import sys; print(now := sys.version, sys.argv[1:]); sys.exit()")
    zipapp.create_archive(app, tmp_path / "iosat.pyz")
    command = [old_python(), tmp_path / "iosat.pyz", "a b"]
    (broken := tmp_path / "python3.19").write_text("#!/bin/sh\nexit 127\n")
    broken.chmod(0o755)

    def run():
        return subprocess.run(command, env={"PATH": tmp_path}, capture_output=True, text=True)

    assert "needs Python 3.9 or later, and found only 3." in the_error(run())
    (tmp_path / f"python3.{sys.version_info.minor}").symlink_to(sys.executable)
    assert run().stdout == f"{sys.version} ['a b']\n"

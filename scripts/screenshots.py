"""Regenerate screenshots/ by running the real app on loop devices under real load.

Needs root, fio, chromium and fonts-dejavu-core. It runs in its own namespaces, so that it can use short mount points
and an example host name.
"""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.pictures import PicturedTerminal
from tests.support.browser import chromium
from tests.support.running import IOSAT, iosat
from tests.support.slowdisk import slow_disk
from tests.support.workloads import filled, fio_running

OUTPUT_DIR = Path(__file__).parents[1] / "screenshots"
# In the order in which docs/reading-the-screen.md numbers them.
PARTS = (
    "Events  ",
    "Verdict",
    "Disks on db-07",
    "log scale",
    "(IOPS)",
    "its trend",
    "About loop",
    "Processes on loop",
    "latest first",
)


@contextlib.contextmanager
def mounted_at(mount_point, **options):
    with slow_disk(ext4=True, jitter=0.35, **options) as disk:
        os.mkdir(mount_point)
        subprocess.run(["mount", "--move", disk.mount, mount_point], check=True)
        try:
            yield disk
        finally:
            subprocess.run(["mount", "--move", mount_point, disk.mount], check=True)


def save_screenshot(terminal, name):
    terminal.wait_for("help")
    terminal.picture().save(OUTPUT_DIR / f"{name}.png", optimize=True)


def incident(work_dir):
    def as_program(name, path, **job):
        (work_dir / name).symlink_to(shutil.which("fio"))
        return fio_running(path, work_dir / name, **job)

    with contextlib.ExitStack() as stack:
        stack.enter_context(mounted_at("/srv/pg", read_ms=1, write_ms=1, flush_ms=2))
        logs = stack.enter_context(mounted_at("/srv/log", read_ms=2))
        wal, backup, log = (filled(Path(path)) for path in ("/srv/pg/wal", "/srv/pg/backup", "/srv/log/app"))
        stack.enter_context(as_program("walwriter", wal, rw="randwrite", bs="8k", ioengine="psync", fdatasync=1))
        stack.enter_context(as_program("indexer", log, ioengine="psync", continue_on_error="all"))
        watching = [*IOSAT, "/srv/pg", "/srv/log"]
        small = stack.enter_context(PicturedTerminal([*watching, "--record", work_dir / "incident.iosat"]))
        medium = stack.enter_context(PicturedTerminal(watching, (120, 44)))
        (work_dir / "light.toml").write_text('[options]\ntheme = "light"\n')
        large = stack.enter_context(
            PicturedTerminal(watching, (180, 52), {"IOSAT_CONFIG": str(work_dir / "light.toml")})
        )

        def watch(seconds):
            for _ in range(5 * seconds):
                for terminal in (small, medium, large):
                    terminal.read_for(0.2 / 3)

        watch(2)
        small.send("/pg\r\x1b")  # select the disk mounted at /srv/pg
        watch(30)
        save_screenshot(medium, "healthy")
        small.send("f")
        watch(1)
        small.send("\r")
        watch(13)
        save_screenshot(small, "probe")
        small.send("\x1b")
        with as_program("backup_job", backup, rw="randwrite", bs="64k", iodepth=60):
            watch(24)
            save_screenshot(small, "saturated")
            save_screenshot(large, "traced")
            medium.numbered(PARTS).save(OUTPUT_DIR / "annotated.png", optimize=True)
            for key, name in (("e", "details"), ("w", "processes")):
                medium.send(key)
                watch(2)
                save_screenshot(medium, name)
        watch(8)
        with logs.stalled():
            watch(6)
            small.send("k")
            watch(1)
            save_screenshot(small, "stalled")
        watch(14)
        logs.set(failing_share=0.5)
        watch(6)
        save_screenshot(small, "failing")
        logs.set(failing_share=0)
        watch(8)
        small.send("q")
        small.wait_for_exit()


def sweep():
    with (
        mounted_at("/srv/new", read_ms=2, write_ms=0.1, slots=16) as disk,
        PicturedTerminal([*IOSAT, disk.name], (110, 30)) as terminal,
    ):
        terminal.wait_for("avgqu-sz")
        terminal.send("s")
        terminal.wait_for("Enter start ")
        terminal.send("\r")
        terminal.wait_for("Knee", timeout_s=180)
        save_screenshot(terminal, "sweep")
        terminal.send("v")
        terminal.wait_for("capacity: ")
        save_screenshot(terminal, "curve")


def report(work_dir):
    iosat("report", "incident.iosat", "-o", "report.html", cwd=work_dir)
    flags = [f"--screenshot={OUTPUT_DIR / 'report.png'}", "--window-size=1100,1300", "--hide-scrollbars"]
    subprocess.run(
        chromium(work_dir / "profile", *flags, (work_dir / "report.html").as_uri()), check=True, capture_output=True
    )


def demo():
    frames = []
    with PicturedTerminal([*IOSAT, "demo", "knee"], (100, 34)) as terminal:
        terminal.wait_for("slots busy")
        for key in "\r\r\r\rvq":
            for _ in range(6):
                terminal.read_for(1)
                frames.append(terminal.picture().quantize(48))
            terminal.send(key)
    frames[0].save(
        OUTPUT_DIR / "demo.gif", save_all=True, append_images=frames[1:], duration=600, loop=0, optimize=True
    )


def main():
    if "--inside" not in sys.argv:
        os.execvp("unshare", ["unshare", "--mount", "--uts", sys.executable, "-m", "scripts.screenshots", "--inside"])
    socket.sethostname("db-07")
    subprocess.run(["mount", "-t", "tmpfs", "scratch", "/srv"], check=True)
    tempfile.tempdir = "/srv"
    os.environ.update(IOSAT_CONFIG="", IOSAT_HISTORY="")
    with tempfile.TemporaryDirectory() as os.environ["XDG_STATE_HOME"]:
        work_dir = Path(os.environ["XDG_STATE_HOME"])
        incident(work_dir)
        report(work_dir)
        sweep()
        demo()


if __name__ == "__main__":
    main()

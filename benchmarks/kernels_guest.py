"""What benchmarks.kernels runs inside each guest."""

import json
import os
import platform
import subprocess
import sys
from pathlib import Path

from iotop_sat.load.aio import AioLoad
from iotop_sat.load.timings import percentile_ms

DISK = "nvme0n1"


def main():
    command = [sys.executable, "-m", "iotop_sat", DISK, "--json", "--trace"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as monitor:

        def take(count):
            return [json.loads(monitor.stdout.readline())["devices"][0] for _ in range(count)]

        def load(seconds):
            running = AioLoad(os.open(f"/dev/{DISK}", os.O_RDONLY | os.O_DIRECT), 1 << 30, 4096, 2, writing=False)
            timings = running.run(seconds)
            running.finish()
            return timings

        take(2)
        timings = load(6)
        seen = take(8)
        traced = seen[-1]["traced"]["read"]
        await_ms = sum(each["r_iops"] * (each["r_await_ms"] or 0) for each in seen) / sum(
            each["r_iops"] for each in seen
        )

        cgroup = Path("/sys/fs/cgroup/app")
        cgroup.with_name("cgroup.subtree_control").write_text("+io")
        cgroup.mkdir()
        (cgroup / "io.max").write_text(Path(f"/sys/block/{DISK}/dev").read_text().strip() + " riops=30")
        (cgroup / "cgroup.procs").write_text("0")
        load(6)
        limited = take(5)[-1]
        monitor.terminate()

    result = {
        "kernel": platform.release(),
        "Python": platform.python_version(),
        "traced mean / await": f"{traced['mean_ms'] / await_ms:.3f}",
        "traced p95 / the program's": f"{traced['p95_ms'] / percentile_ms(sorted(timings.sample_ns), 95):.3f}",
        "5 s under a v2 io.max": limited["state"],
    }
    print("RESULT", json.dumps(result))


if __name__ == "__main__":
    main()

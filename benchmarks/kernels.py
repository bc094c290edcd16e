"""Test tracing, kernel AIO and a cgroup v2 I/O limit on Debian's kernels, in virtual machines with emulated NVMe.

Needs the packages listed in docs/internals/lab.md, and qemu-system-arm for arm64.
"""

import argparse
import json
from pathlib import Path

from benchmarks.measuring import print_table
from tests.lab.guest import Disk, booted
from tests.lab.image import Image
from tests.support import attribution

GUESTS = ("bullseye:amd64", "bookworm:amd64", "trixie:amd64", "trixie:arm64")
DISKS = [Disk("delayed", "nvme", delay_ms=20), Disk("ext4", "nvme", delay_ms=0), Disk("xfs", "nvme", delay_ms=0)]


def run_guest(release, architecture, mirrors):
    with booted(Image(release, architecture, tuple(mirrors)), DISKS) as guest:
        guest.sh("cat >/opt/site/attribution.py", Path(attribution.__file__).read_bytes())
        guest.sh("modprobe -a xfs dm-delay; until [ -e /dev/nvme2n1 ]; do sleep 0.3; done")
        output = guest.sh("PYTHONPATH=/opt/site python3 -", Path(__file__).with_name("kernels_guest.py").read_bytes())
    return json.loads(output.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("guests", nargs="*", default=GUESTS, metavar="RELEASE:ARCHITECTURE")
    parser.add_argument(
        "--mirror",
        action="append",
        default=[],
        help="extra Debian mirror, for a release that no longer has a security archive",
    )
    options = parser.parse_args()
    results = [run_guest(*guest.split(":"), options.mirror) for guest in options.guests]
    print_table(list(results[0]), [result.values() for result in results])


if __name__ == "__main__":
    main()

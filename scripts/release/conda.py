"""Downloads Python and the build tools from conda-forge, whose programs run from any folder on an old glibc.

It uses rattler, conda's own library, so the build machine needs no conda. Downloads are cached in ~/.cache/rattler.
"""

from __future__ import annotations

import asyncio
from pathlib import Path

import rattler

from scripts.release import INSTALLED_AT, OLDEST_GLIBC, PYTHON_VERSION, BuildError

SUBDIRS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}


def _install(specs: list[str], machine: str, prefix: Path, solve_options: dict, install_options: dict) -> Path:
    async def install() -> None:
        records = await rattler.solve(["conda-forge"], specs, platforms=[SUBDIRS[machine], "noarch"], **solve_options)
        platform = rattler.Subdir(SUBDIRS[machine])
        await rattler.install(records, prefix, platform=platform, show_progress=False, **install_options)

    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors have no common base class
        reason = " ".join(str(error).split())
        raise BuildError(f"cannot get {' and '.join(specs)} from conda-forge ({reason}); check the network") from None
    return prefix


def install_tools(specs: list[str], machine: str, prefix: Path) -> Path:
    """Install programs that run on this machine during the build. Return the folder that holds them."""
    return _install(specs, machine, prefix, {"virtual_packages": rattler.VirtualPackage.detect()}, {}) / "bin"


def install_python(machine: str, prefix: Path) -> Path:
    """Install the Python that is shipped. It is never run here, so `machine` may be any architecture."""
    host = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in (("__glibc", OLDEST_GLIBC), ("__unix", "0"))
    ]
    # Some builds of SQLite need ICU, which is as large as all the rest.
    solve_options = {"virtual_packages": host, "constraints": ["icu <0"]}
    # Paths such as OpenSSL's configuration file are written into the libraries. They must belong to root on a server.
    install_options = {"alternative_target_prefix": INSTALLED_AT}
    return _install([f"python {PYTHON_VERSION}.*"], machine, prefix, solve_options, install_options)

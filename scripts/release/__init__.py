"""Builds what is installed on servers: the standalone files, the .deb and .rpm packages, and the container's files."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGING = ROOT / "packaging"
OLDEST_GLIBC = "2.17"
PYTHON_VERSION = "3.13"
INSTALLED_AT = "/usr/lib/iosat"  # where the packages put the bundle
DEBIAN_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


class BuildError(Exception):
    """A failure that is reported in one line."""

import contextlib

import pytest

from tests.lab.guest import booted
from tests.lab.image import Image
from tests.lab.server import Server
from tests.support.needs import need, need_programs, need_root

RELEASES = {"6.1": "bookworm", "6.12": "trixie"}


def pytest_generate_tests(metafunc):
    if "image" in metafunc.fixturenames:
        is_whole = metafunc.config.getoption("--whole-lab")
        is_selected = metafunc.definition.get_closest_marker("selected")
        unselected = pytest.mark.skip(reason="runs with --whole-lab")
        marks = [pytest.mark.slow] if is_whole or is_selected else [pytest.mark.slow, unselected]
        kernels = list(RELEASES) if is_whole else ["6.12"]
        metafunc.parametrize("image", [pytest.param(Image(RELEASES[each]), id=each, marks=marks) for each in kernels])


@pytest.fixture
def server_with(image, tmp_path):
    """The recording is left in the test's folder."""
    need_root()
    need(image.is_native, "an x86-64 machine")
    need_programs("mmdebstrap", "qemu-system-x86_64", "qemu-img", "cpio", "depmod", "mke2fs")

    @contextlib.contextmanager
    def server_with(*disks):
        with booted(image, disks, tmp_path) as guest:
            server = Server(guest)
            try:
                yield server
            finally:
                print(*server.misses, sep="\n")
            (tmp_path / "watch.iosat").write_bytes(server.recording())
        assert not server.misses

    yield server_with
    for disk in tmp_path.glob("*.img"):
        disk.unlink()

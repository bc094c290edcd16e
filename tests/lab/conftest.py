import contextlib

import pytest

from tests.corpus import entries
from tests.lab.guest import booted
from tests.lab.image import Image
from tests.lab.server import Server
from tests.support.needs import need, need_programs, need_root

RELEASES = {"6.1": "bookworm", "6.12": "trixie"}


def pytest_generate_tests(metafunc):
    if "image" in metafunc.fixturenames:
        images = [
            pytest.param(Image(release), id=kernel, marks=pytest.mark.slow) for kernel, release in RELEASES.items()
        ]
        metafunc.parametrize("image", images)


def _save(test, samples, server):
    name = test.name.removeprefix("test_").replace("[", "_").replace("-", "_").rstrip("]")
    words = [word for word in name.split("_") if word not in RELEASES]
    truth = entries.truth_of(f"In the lab: {' '.join(words)}.", server.phases, server.victims, samples)
    entries.save("_".join(["lab", *words]), samples, truth)


@pytest.fixture
def server_with(image, tmp_path, request):
    """A context manager that boots a server with the given disks. Its recording is left in the test's tmp_path."""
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
            recording = server.recording()
        (tmp_path / "watch.iosat").write_bytes(recording)
        if recording and server.phases and request.config.getoption("--save-corpus"):
            _save(request.node, entries.samples_in(recording), server)
        assert not server.misses

    yield server_with
    for disk in tmp_path.glob("*.img"):
        disk.unlink()

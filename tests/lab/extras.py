"""Software that only a few scenarios need. It is copied into a running guest, so the image does not have to have it."""

import shutil
import tarfile
import tempfile
from pathlib import Path

from tests.lab.image import run

FOLDERS = "usr/bin usr/sbin sbin usr/lib/podman usr/lib/x86_64-linux-gnu lib/x86_64-linux-gnu"


def _cached(image, name, build):
    """Return a tar file of what `build(folder)` lists, as (file, path in the guest). It is built once for an image."""
    archive = image.folder / f"{name}.tar"
    if not archive.exists():
        with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile() as packed:
            with tarfile.open(fileobj=packed, mode="w") as tar:
                for file, path in build(Path(folder, "root")):
                    tar.add(file, path)
            packed.flush()
            shutil.copy(packed.name, archive)
    return archive.read_bytes()


def _bootstrap(image, root, variant, packages):
    options = ["--quiet", f"--variant={variant}", "--components=main,contrib", f"--include={packages}"]
    run("mmdebstrap", *options, image.release, root, *image.mirrors)


def install(server, image, package):
    """Copy the programs and libraries that a Debian package needs and the guest lacks."""

    def build(root):
        _bootstrap(image, root, "extract", package)
        for folder in FOLDERS.split():
            for file in root.glob(f"{folder}/*"):
                path = f"usr/{folder.removeprefix('usr/')}/{file.name}"
                if not (file.is_dir() or (image.root / path).exists()):
                    yield file, path

    server.sh("tar -C / --warning=no-timestamp -x", _cached(image, package, build))


def load_zfs(server, image):
    """Load OpenZFS. The first time, Debian's zfs-dkms compiles it for the image's kernel, which takes 10 minutes."""

    def build(root):
        _bootstrap(image, root, "apt", f"linux-headers-{image.kernel.name.removeprefix('vmlinuz-')},zfs-dkms")
        return [(file, f"opt/zfs/{file.name}") for file in root.glob("lib/modules/*/updates/dkms/*.ko*")]

    install(server, image, "zfsutils-linux")
    server.sh("tar -C / --warning=no-timestamp -x", _cached(image, "zfs-modules", build))
    server.sh("for module in spl zfs; do insmod /opt/zfs/$module.ko*; done")

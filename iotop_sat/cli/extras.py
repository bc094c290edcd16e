"""What the commands that write a page or metrics have in common."""

from __future__ import annotations

import importlib.util
import os
import shlex
import shutil
import sys
import sysconfig
import zipfile

from iotop_sat.base.errors import IosatError
from iotop_sat.storage.folder import place_of


def _install_command(packages: str) -> str:
    """For this very installation, however it was made."""
    python, prefix = shlex.quote(sys.executable), sys.prefix
    if os.path.exists(os.path.join(prefix, "pipx_metadata.json")):
        return f"pipx inject {shlex.quote(os.path.basename(prefix))} {packages}"
    has_pip = importlib.util.find_spec("pip") is not None
    if prefix != sys.base_prefix and has_pip:
        return f"{python} -m pip install {packages}"
    if prefix != sys.base_prefix:
        pip = "uv pip install --python {}" if shutil.which("uv") else "python3 -m pip --python {} install"
        return f"{pip.format(python)} {packages}"
    if zipfile.is_zipfile(sys.argv[0]):  # the single file cannot be added to, but any Python can run it
        again = shlex.join(sys.argv)
        return f"{python} -m venv iosat-env && iosat-env/bin/pip install {packages} && iosat-env/bin/python {again}"
    is_managed = os.path.exists(os.path.join(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED"))
    return f"{python} -m pip install --user{' --break-system-packages' if is_managed else ''} {packages}"


def require(*modules: str) -> None:
    """Each is also the name of its package."""
    if missing := [module for module in modules if importlib.util.find_spec(module) is None]:
        raise IosatError(f"this needs {' and '.join(missing)}; run: {_install_command(' '.join(missing))}")


_HEAD_BYTES = 200  # enough to tell what kind of file it is


def check_replaceable(path: str, beginnings: tuple[bytes, ...], kind: str) -> None:
    """Raises IosatError if an output file cannot be written, or writing it would destroy something of another kind."""
    try:
        with place_of(path) as (folder, name):
            if not os.access(".", os.W_OK | os.X_OK, dir_fd=folder.descriptor):
                raise IosatError(f"cannot write {path}: its folder is read-only; choose another")
            if folder.replaceable(name) is None:
                return
            with open(folder.open(name, os.O_RDONLY), "rb") as file:
                head = file.read(_HEAD_BYTES).lstrip().lower()
    except FileNotFoundError:
        raise IosatError(f"cannot write {path}: its folder is missing; make it, or choose another") from None
    except OSError as error:
        raise IosatError(f"cannot write {path}: {error.strerror}; choose another name") from None
    if head and not head.startswith(beginnings):
        raise IosatError(f"{path} exists and is not {kind}; choose another name, or remove it")

"""Checks that `report` and `export` run first: optional packages are installed, and the output file can be written."""

from __future__ import annotations

import importlib.util
import os
import shlex
import shutil
import sys
import sysconfig
import zipfile

from iotop_sat.base.errors import IosatError
from iotop_sat.storage.folder import open_parent


def _install_command(packages: str) -> str:
    """Return the shell command that adds `packages` to this installation (pipx, venv, iosat.pyz or system Python)."""
    python, prefix = shlex.quote(sys.executable), sys.prefix
    if os.path.exists(os.path.join(prefix, "pipx_metadata.json")):
        is_system_wide = os.stat(prefix).st_uid == 0 and not prefix.startswith(os.path.expanduser("~/"))
        as_root = f"sudo PIPX_HOME={shlex.quote(os.path.dirname(os.path.dirname(prefix)))} " if is_system_wide else ""
        return f"{as_root}pipx inject {shlex.quote(os.path.basename(prefix))} {packages}"
    has_pip = importlib.util.find_spec("pip") is not None
    if prefix != sys.base_prefix and has_pip:
        return f"{python} -m pip install {packages}"
    if prefix != sys.base_prefix:
        pip = "uv pip install --python {}" if shutil.which("uv") else "python3 -m pip --python {} install"
        return f"{pip.format(python)} {packages}"
    if zipfile.is_zipfile(sys.argv[0]):  # pip cannot install into iosat.pyz, so run it from a new venv
        rerun = shlex.join(sys.argv)
        return f"{python} -m venv iosat-env && iosat-env/bin/pip install {packages} && iosat-env/bin/python {rerun}"
    is_managed = os.path.exists(os.path.join(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED"))
    return f"{python} -m pip install --user{' --break-system-packages' if is_managed else ''} {packages}"


def require_packages(*modules: str) -> None:
    """Raise IosatError, with the install command, if a module is missing. Each module name must be its PyPI name."""
    missing = [module for module in modules if importlib.util.find_spec(module) is None]
    if not missing:
        return
    needs = f"this needs {' and '.join(missing)}"
    if os.path.basename(sys.executable) == "iosat":  # the Python of the standalone file and the packages has no pip
        remedy = "copy the input to a machine where iosat was installed by pip or pipx, with its `report` extra"
        raise IosatError(f"{needs}, which this build leaves out; {remedy}")
    raise IosatError(f"{needs}; run: {_install_command(' '.join(missing))}")


_HEAD_BYTES = 200  # how much of an existing file is read to recognise its format


def check_replaceable(path: str, prefixes: tuple[bytes, ...], kind: str) -> None:
    """Raise IosatError if `path` cannot be written, or if writing it would destroy a different kind of file.

    An existing file may be replaced only if it is empty or starts with one of the lower-case `prefixes`. `kind`
    describes the expected content in the error message, for example "an HTML page".
    """
    try:
        with open_parent(path) as (directory, name):
            if not os.access(".", os.W_OK | os.X_OK, dir_fd=directory.descriptor):
                raise IosatError(f"cannot write {path}: its directory is read-only; choose another")
            if directory.status_if_replaceable(name) is None:
                return
            with open(directory.open(name, os.O_RDONLY), "rb") as file:
                head = file.read(_HEAD_BYTES).lstrip().lower()
    except FileNotFoundError:
        raise IosatError(f"cannot write {path}: its directory does not exist; create it, or choose another") from None
    except OSError as error:
        raise IosatError(f"cannot write {path}: {error.strerror}; choose another name") from None
    if head and not head.startswith(prefixes):
        raise IosatError(f"{path} exists and is not {kind}; choose another name, or remove it")

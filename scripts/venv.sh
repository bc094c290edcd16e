# shellcheck shell=sh
# Sourced by scripts/run and scripts/test. `prepare EXTRAS` installs the checkout into a virtual environment, and does
# nothing on later calls unless pyproject.toml has changed. Set PYTHON to choose the interpreter, VENV the directory.

root=$(cd "$(dirname "$0")/.." && pwd)
venv=${VENV:-$root/.venv}
python=${PYTHON:-python3}

prepare() {
    stamp="$venv/installed$1"
    cmp -s "$root/pyproject.toml" "$stamp" && return
    echo "Setting up $venv" >&2
    if "$python" -c 'import ensurepip' 2>/dev/null; then
        "$python" -m venv "$venv"
        # Before 21.3, pip cannot do an editable install of a project that has only pyproject.toml.
        "$venv/bin/python" -m pip install --quiet --disable-pip-version-check 'pip>=21.3' >&2
        "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable "$root$1" >&2
    elif command -v uv >/dev/null; then
        uv venv --quiet --allow-existing --python "$python" "$venv"
        uv pip install --quiet --compile-bytecode --python "$venv" --editable "$root$1"
    elif "$python" -m pip --help 2>/dev/null | grep -q -e '--python'; then
        # Debian packages ensurepip separately. Without it, the system's pip can still install into the environment.
        "$python" -m venv --without-pip "$venv"
        "$python" -m pip --python "$venv/bin/python" install --quiet --editable "$root$1" >&2
    else
        echo "iosat: $python is missing, or has neither venv nor pip; install uv, or Debian's python3-venv" >&2
        exit 1
    fi
    cp "$root/pyproject.toml" "$stamp"
}

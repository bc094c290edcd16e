# shellcheck shell=sh
# Sourced by run and test. `prepare EXTRAS` makes the checkout's own virtual environment, once.
# PYTHON names the interpreter, and VENV the folder.

root=$(cd "$(dirname "$0")/.." && pwd)
venv=${VENV:-$root/.venv}
python=${PYTHON:-python3}

prepare() {
    stamp="$venv/installed$1"
    cmp -s "$root/pyproject.toml" "$stamp" && return
    echo "Setting up $venv" >&2
    if "$python" -c 'import ensurepip' 2>/dev/null; then
        "$python" -m venv "$venv"
        # Before 21.3, pip cannot install this kind of project in place.
        "$venv/bin/python" -m pip install --quiet --disable-pip-version-check 'pip>=21.3' >&2
        "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable "$root$1" >&2
    elif command -v uv >/dev/null; then
        uv venv --quiet --allow-existing --python "$python" "$venv"
        uv pip install --quiet --compile-bytecode --python "$venv" --editable "$root$1"
    elif "$python" -m pip --help 2>/dev/null | grep -q -e '--python'; then
        # Debian ships ensurepip apart, but its own pip can fill an environment from outside.
        "$python" -m venv --without-pip "$venv"
        "$python" -m pip --python "$venv/bin/python" install --quiet --editable "$root$1" >&2
    else
        echo "iosat: $python is missing, or has neither venv nor pip; install uv, or Debian's python3-venv" >&2
        exit 1
    fi
    cp "$root/pyproject.toml" "$stamp"
}

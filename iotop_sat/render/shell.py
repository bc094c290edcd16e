"""Builds the shell commands that iosat suggests. Every name in them is untrusted, so every word is quoted here."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from iotop_sat.render.text import width_of


def command(*words: object) -> str:
    return shlex.join(map(str, words))


def write(path: str, *words: object) -> str:
    """
    >>> print(write("/sys/fs/cgroup/a b/io.max", "8:0", "riops=50"))
    echo 8:0 riops=50 >'/sys/fs/cgroup/a b/io.max'
    """
    return f"{command('echo', *words)} >{shlex.quote(path)}"


def as_root(steps: Sequence[str], needs_sudo: bool) -> str | None:
    """Join the steps into one line, or return None if there are none, or a name in them cannot be shown as it is.

    >>> print(as_root(["echo 1 >/a", "echo 2 >/b"], needs_sudo=True))
    sudo sh -c 'echo 1 >/a && echo 2 >/b'
    """
    line = " && ".join(steps)
    if not line or not line.isprintable():
        return None
    if not needs_sudo:
        return line
    return f"sudo {line}" if len(steps) == 1 and ">" not in line else command("sudo", "sh", "-c", line)


def continued_rows(line: str, width: int) -> list[str]:
    r"""Break a command into rows that paste as the same command.

    Each backslash is in the last column, because a terminal may copy the blanks after it, which would undo it.

    >>> print(*continued_rows("echo one two '/a b/long/path'", 14), sep="\n")
    echo one two \
    '/a b/long/p'\
    'ath'
    """
    rows: list[str] = []
    while width_of(line) > width >= 8:
        quote, cuts = "", []  # (characters taken, the quote that is open there)
        for count, char in enumerate(line, 1):
            quote = "" if char == quote else quote or (char if char in "'\"" else "")
            if width_of(line[:count] + quote) >= width:
                break
            cuts.append((count, quote))
        gaps = [
            (count, quote) for count, quote in cuts if line[count - 1] == " " and not quote and line[:count].strip()
        ]
        if gaps and width_of(line[gaps[-1][0] :].partition(" ")[0]) >= width:  # that word has to be broken anyway
            gaps = []
        count, quote = (gaps or cuts)[-1]
        # A backslash does not continue a line inside quotes, so close them, and open them again on the next row.
        row = line[:count] + quote
        rows.append(f"{row}{' ' * (width - 1 - width_of(row)) if gaps else ''}\\")
        line = quote + line[count:]
    return [*rows, line]

"""Random changes to a valid input that are likely to get past a parser's first checks."""

import re

NUMBER = re.compile(rb"-?\d+(?:\.\d+)?")
NUMBERS = [
    b"0",
    b"1",
    b"-1",
    b"0.0",
    b"1e-300",
    b"1e18",
    b"1e999",
    b"223",
    b"224",
    b"4294967296",
    b"18446744073709551615",
]
JUNK = [
    *NUMBERS,
    *(
        b"",
        b"-",
        b"9" * 25,
        b" ",
        b"\n",
        b".",
        b",",
        b"nan",
        b"null",
        b"true",
        b"TS 1\n",
        b"{",
        b"]",
        b"[]",
        b"{}",
        b'"',
        b'""',
    ),
    *(b"\xff", b"\xff" * 4, b"\0" * 4, b"\x1b[", "²".encode(), "٣".encode(), b"\\ud800"),
]
JSON_VALUE = re.compile(rb'(?<=":)(?:"[^"]*"|\[[^][]*\]|\{[^{}]*\}|[\w.]+)')


def _replaced(data, pattern, choices, rng):
    found = pattern.search(data, rng.randrange(len(data) + 1)) or pattern.search(data)
    return data[: found.start()] + rng.choice(choices) + data[found.end() :] if found else data


def mutated(data, rng):
    at, lines = rng.randrange(len(data) + 1), data.splitlines(keepends=True) or [b""]
    one, other = rng.randrange(len(lines)), rng.randrange(len(lines))
    junk = rng.choice(JUNK)
    mutations = (
        lambda: data[:at],
        lambda: data[:at] + junk + data[at + rng.randrange(4) :],
        lambda: data[:at] + junk + data[at + len(junk) :],
        lambda: b"".join([*lines[:one], lines[other], *lines[one + rng.randrange(2) :]]),
        lambda: _replaced(data, JSON_VALUE, JUNK, rng),
        *[lambda: _replaced(data, NUMBER, NUMBERS, rng)] * 3,
    )
    return rng.choice(mutations)()

"""Headless Chromium, kept off the network."""

import os

QUIET = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
)


def chromium(profile, *arguments):
    return [
        "chromium",
        *QUIET,
        *["--no-sandbox"] * (os.geteuid() == 0),
        f"--user-data-dir={profile}",
        *map(str, arguments),
    ]

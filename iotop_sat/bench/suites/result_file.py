"""Writes and reads `result.json` in a suite's output directory. docs/internals/formats.md describes the format."""

from __future__ import annotations

import json
import os

from iotop_sat.base.errors import IosatError
from iotop_sat.bench.suites.results import SuiteResult
from iotop_sat.storage import codec
from iotop_sat.storage.folder import Folder

FORMAT = "iosat-suite"
VERSION = 1
RESULT_FILE = "result.json"
RECORDING_FILE = "recording.iosat"
MAX_BYTES = 64 << 20  # far above any real result; stops a wrong file from filling memory


def write_result(folder: Folder, result: SuiteResult) -> None:
    document = {"format": FORMAT, "version": VERSION, **codec.encode(result)}
    folder.replace(RESULT_FILE, json.dumps(document).encode() + b"\n", durable=True)


def read_result(folder: str) -> SuiteResult:
    path = os.path.join(folder, RESULT_FILE)
    try:
        with open(path, "rb") as file:
            document = json.loads(file.read(MAX_BYTES))
        if document["format"] == FORMAT and document["version"] > VERSION:
            raise IosatError(f"{path} is from a newer iosat (version {document['version']}); upgrade to read it")
        return codec.decode(SuiteResult, document)
    except OSError as error:
        raise IosatError(f"cannot read {path}: {error.strerror}; name a directory that `iosat bench` wrote") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise IosatError(
            f"{path} is damaged; use fio's own results in that directory, or run the suite again"
        ) from None

"""fio on a test disk."""

import contextlib
import json
import os
import signal
import subprocess

FILE_SIZE = "64M"


def _command(path, options):
    defaults = {"name": "job", "filename": path, "size": FILE_SIZE, "direct": 1, "thread": 1, "bs": "4k"}
    defaults |= {"rw": "randread", "ioengine": "libaio", "output-format": "json", "lat_percentiles": 1}
    return [f"--{key}={value}" for key, value in {**defaults, **options}.items()]


def run_fio(path, **options):
    """Run fio to completion, and return the JSON result of its first job."""
    output = subprocess.run(["fio", *_command(path, options)], capture_output=True, text=True, check=True).stdout
    return json.loads(output[output.index("{") :])["jobs"][0]


def filled(path):
    run_fio(path, rw="write", bs="1M", iodepth=4, end_fsync=1)
    return path


@contextlib.contextmanager
def fio_running(path, program="fio", before=None, **options):
    """`program` may be a link to fio, to give the process another name."""
    command = [program, *_command(path, {"time_based": 1, "runtime": 600, **options})]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=before)
    try:
        yield process
    finally:
        os.kill(process.pid, signal.SIGKILL)
        process.wait()

"""Runs in the guest, as root. Runs each command from the serial port in bash, and returns output and status."""

import base64
import json
import os
import subprocess
import threading
import time
from pathlib import Path

sending = threading.Lock()


def send(port, **message):
    data = json.dumps(message).encode() + b"\n"
    with sending:
        while data:
            data = data[os.write(port, data) :]


def run_command(port, request):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    process = subprocess.Popen(["bash", "-ec", request["command"]], start_new_session=True, **pipes)
    with process.stdin:
        process.stdin.write(base64.b64decode(request["input"]))
    for line in process.stdout:
        send(port, id=request["id"], line=line.decode(errors="replace"))
    send(port, id=request["id"], status=process.wait())


def main():
    while not (ports := list(Path("/dev").glob("vport*p1"))):
        time.sleep(0.2)
    port, pending = os.open(ports[0], os.O_RDWR), bytearray()
    send(port, id=0, status=0)
    while True:
        data = os.read(port, 1 << 16)
        if not data:  # the host is not connected, as just after the guest is resumed
            time.sleep(0.1)
        pending += data
        if b"\n" in data:
            *lines, pending = pending.split(b"\n")
            for line in lines:
                threading.Thread(target=run_command, args=(port, json.loads(line))).start()


if __name__ == "__main__":
    main()

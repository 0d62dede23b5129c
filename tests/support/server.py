"""A real server on loopback."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests


@dataclass
class Server:
    address: str
    process: subprocess.Popen
    log: Path
    temporary: Path

    def infer(self, params, model="lung_nodule", *, files=None, headers=None, **query):
        if isinstance(params, list):
            params = {"points": [{"name": point.name, "lps": point.position} for point in params]}
        data = {"params": params if isinstance(params, str) else json.dumps(params)}
        url = f"{self.address}/infer/{model}"
        return requests.post(
            url, params={"output": "json"} | query, data=data, files=files, headers=headers, timeout=120
        )

    def session(self, path, **query):
        reply = requests.put(
            f"{self.address}/session/", params=query, files={"files": (path.name, path.read_bytes())}, timeout=120
        )
        return reply.json()["session_id"]

    def kept_files(self):
        return [path for path in self.temporary.rglob("*") if path.is_file() and path.suffix not in (".lock", ".json")]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return outcome


@contextmanager
def running(command, folder, ready, **variables):
    """Runs until its log matches `ready`, whose group is the address."""
    log, temporary = folder / "server.log", folder / "temporary"
    temporary.mkdir(exist_ok=True)
    environment = os.environ | {"TMPDIR": str(temporary)} | variables
    with (
        log.open("w") as file,
        subprocess.Popen(list(map(str, command)), stdout=file, stderr=file, env=environment, cwd=folder) as process,
    ):
        try:
            match = wait_until(lambda: re.search(ready, log.read_text()) or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield Server(match[1], process, log, temporary)
        finally:
            process.terminate()


def serving(folder, *options, **variables):
    return running(
        [sys.executable, "-m", "monai_nodule", "serve", "--port=0", *options], folder, r"Serving at (\S+)", **variables
    )

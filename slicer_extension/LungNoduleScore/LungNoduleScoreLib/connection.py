"""The server that the module uses: one that it sets up and starts on this computer, or a remote one."""

from __future__ import annotations

import re
import secrets
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from LungNoduleScoreLib.background import Background
from LungNoduleScoreLib.client import Client, ServerError
from LungNoduleScoreLib.installation import Installation
from LungNoduleScoreLib.processes import Child

_MODELS = ("lung_nodule", "lung_nodule_rgd", "lung_nodule_mcn")


class Connection:
    """`client` is None unless the server is ready. `state` says in words how things stand."""

    def __init__(self, installation: Installation, environment: Callable[[], dict[str, str]]) -> None:
        self.installation = installation
        self.client: Client | None = None
        self.model = _MODELS[0]
        self.state = "Not connected."
        self.listeners: list[Callable[[], None]] = []
        self._environment = environment
        self._background = Background(self._show_progress)
        self._progress = ""
        self._server: Child | None = None
        self._installer: Child | None = None

    @property
    def busy(self) -> bool:
        """Whether it is setting up, starting or connecting."""
        return self._background.busy

    def start_local(self) -> None:
        """Sets the server up if that is needed, and starts it."""
        environment = self._environment()

        def work() -> Client:
            if not self.installation.ready:
                self.installation.build(self._run_step, environment)
            return self._start_server(environment)

        self._connect(work, "Starting the server.")

    def use_remote(self, address: str, token: str = "") -> None:
        """Connect to a server that is already running."""
        self._connect(lambda: Client(address.strip(), token.strip()), "Connecting.")

    def lose(self, reason: str) -> None:
        """Drop the server, and show why."""
        self._change(None, reason)

    def close(self) -> None:
        """End the connection, and any server that it started."""
        self._background.forget()
        if self._installer:
            self._installer.process.terminate()
        if self._server:
            self._server.ask_to_stop()
        self._installer = self._server = None

    def _connect(self, make_client: Callable[[], Client], progress: str) -> None:
        def work() -> tuple[Client, dict[str, Any]]:
            client = make_client()
            return client, client.info()

        self.close()
        self._progress = progress
        self._background.start(work, self._connected)
        self._change(None, progress)

    def _connected(self, outcome: tuple[Client, dict[str, Any]] | Exception) -> None:
        if isinstance(outcome, Exception):
            return self.lose(str(outcome))
        client, info = outcome
        models = [model for model in _MODELS if model in info.get("models", ())]
        if not models:
            return self.lose(f"The server at {client.address} has no lung nodule model.")
        self.model = models[0]
        place = "on this computer" if self._server else f"at {client.address}"
        self._change(client, f"Ready {place}, on the {'GPU' if info.get('device') == 'cuda' else 'CPU'}.")

    def _change(self, client: Client | None, state: str) -> None:
        self.client, self.state = client, state
        for listener in self.listeners:
            listener()

    def _show_progress(self) -> None:
        if self.state != self._progress:
            self._change(None, self._progress)

    def _run_step(self, title: str, command: Sequence[object], environment: Mapping[str, str]) -> None:
        self._progress, last = f"{title}.", deque[str](maxlen=4)
        self._installer = child = Child(command, environment)
        with child.process:
            for line in child.lines():
                last.append(line)
                self._progress = f"{title}: {line[:80]}"
        if child.process.returncode:
            raise ServerError(f"Set up failed. {title}: {' '.join(last)}")

    def _start_server(self, environment: dict[str, str]) -> Client:
        """With a token, because other users of the computer can reach loopback too."""
        self._progress, token = "Starting the server.", secrets.token_urlsafe(32)
        command = [self.installation.python, "-I", "-m", "monai_nodule", "serve", "--port=0", "--stop-with-stdin"]
        self._server = child = Child(command, environment | {"MONAI_NODULE_TOKEN": token})
        line, lines = "", child.lines()
        for line in lines:
            if match := re.match(r"Serving at (\S+)", line):
                threading.Thread(target=_drain, args=(child,), daemon=True).start()
                return Client(match[1], token)
        raise ServerError(f"The server didn't start: {line}")


def _drain(child: Child) -> None:
    """A server whose output nobody reads would stall."""
    with suppress(ValueError), child.process:
        deque(child.lines(), maxlen=0)

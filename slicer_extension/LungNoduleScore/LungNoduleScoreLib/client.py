"""Talks to a monai-nodule server. It follows no redirect and uses no proxy: voxels go where the user said."""

from __future__ import annotations

import http.client
import json
import secrets
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode, urlsplit

_TIMEOUT_SECONDS = 120


class ServerError(Exception):
    """`status` is the HTTP status, or None if no proper answer came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Client:
    """Sends requests to a monai-nodule server."""

    def __init__(self, address: str, token: str = "") -> None:
        self.address = address if "://" in address else f"http://{address}"
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def info(self) -> dict[str, Any]:
        """Return the server's models and device."""
        return self._request("GET", "/info/", [], {})

    def start_session(self, nrrd: Sequence[Any]) -> str:
        """Sends an NRRD file, given as buffers to be joined."""
        boundary = secrets.token_hex(16)
        start = f'--{boundary}\r\nContent-Disposition: form-data; name="files"; filename="volume.nrrd"\r\n\r\n'
        body = [start.encode(), *nrrd, f"\r\n--{boundary}--\r\n".encode()]
        reply = self._request("PUT", "/session/", body, {"Content-Type": f"multipart/form-data; boundary={boundary}"})
        return str(reply["session_id"])

    def end_session(self, session: str) -> None:
        """Have the server delete a scan."""
        self._request("DELETE", f"/session/{session}", [], {})

    def score(self, model: str, session: str, params: dict[str, Any]) -> dict[str, Any]:
        """Return the model's result for the points in `params`, on a session's scan."""
        query = urlencode({"session_id": session, "output": "json"})
        body = urlencode({"params": json.dumps(params)}).encode()
        return self._request(
            "POST", f"/infer/{model}?{query}", [body], {"Content-Type": "application/x-www-form-urlencoded"}
        )

    def _request(self, method: str, path: str, body: Sequence[Any], headers: dict[str, str]) -> dict[str, Any]:
        try:
            url = urlsplit(self.address)
            kind = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}[url.scheme]
            connection = kind(url.netloc, timeout=_TIMEOUT_SECONDS)
            try:
                length = {"Content-Length": str(sum(memoryview(part).nbytes for part in body))}
                connection.request(method, url.path.rstrip("/") + path, body, self._headers | headers | length)
                response = connection.getresponse()
                reply = dict(json.loads(response.read()))
            finally:
                connection.close()
        except (OSError, http.client.HTTPException, KeyError, TypeError, ValueError) as error:
            raise ServerError(f"No answer from a monai-nodule server at {self.address} ({error}).") from None
        if response.status != http.client.OK:
            raise ServerError(str(reply.get("detail", response.reason)), response.status)
        return reply

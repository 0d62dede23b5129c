"""What every request must pass before its body is read."""

from __future__ import annotations

import asyncio
import logging
import secrets
import traceback
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from fastapi import HTTPException
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

logger = logging.getLogger(__name__)

_UPLOADS_AT_ONCE = 4
_SMALL_BYTES = 2**20
_STALL_SECONDS = 60


@dataclass(frozen=True)
class Guard:
    """Checks the host, the origin, the token and the size, and keeps a failure's text out of the log.

    The Host check stops a web page from reaching a loopback server through a name of its own.

    The form parser keeps files of under 1 MB, such as DICOM slices, in memory. So only a few requests at once are
    read beyond their first megabyte; the others wait on their connections. One that stalls loses its place.
    """

    app: ASGIApp
    hosts: frozenset[str]
    token: str | None
    max_bytes: int
    stall_seconds: float = _STALL_SECONDS
    _uploads: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_UPLOADS_AT_ONCE), init=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        received, complete, place = 0, False, AsyncExitStack()

        async def counted() -> Message:
            nonlocal received, complete
            try:
                message = await asyncio.wait_for(receive(), None if complete else self.stall_seconds)
            except TimeoutError:
                raise HTTPException(408, f"The upload stalled for {self.stall_seconds:g} seconds.") from None
            before, complete = received, not message.get("more_body")
            self._check_size(received := received + len(message.get("body", b"")))
            if before <= _SMALL_BYTES < received:
                await place.enter_async_context(self._uploads)
            return message

        try:
            self._check(Headers(scope=scope))
            async with place:
                return await self.app(scope, counted, send)
        except HTTPException as error:
            reply = JSONResponse({"detail": error.detail}, error.status_code, error.headers)
        except Exception as error:
            # The exception's own text may hold a file's name.
            logger.error("A request failed with %s:", type(error).__name__)
            for frame in traceback.extract_tb(error.__traceback__):
                logger.error("  %s, line %s, in %s", frame.filename, frame.lineno, frame.name)
            reply = JSONResponse({"detail": f"The server failed on this request ({type(error).__name__})."}, 500)
        await reply(scope, receive, send)

    def _check(self, headers: Headers) -> None:
        host = headers.get("host", "")
        if "*" not in self.hosts and _name_of(host) not in self.hosts:
            raise HTTPException(400, "This host name isn't allowed. Start the server with --allow-host NAME.")
        if "origin" in headers and headers["origin"].partition("://")[2] != host:
            raise HTTPException(403, "Requests from other sites' pages aren't accepted.")
        given = headers.get("authorization", "").partition(" ")[2]
        if self.token and not secrets.compare_digest(given.encode("latin-1"), self.token.encode()):
            raise HTTPException(401, "The token is missing or wrong.", {"WWW-Authenticate": "Bearer"})
        if (length := headers.get("content-length", "")).isdigit():
            self._check_size(int(length))

    def _check_size(self, size: int) -> None:
        if size > self.max_bytes:
            raise HTTPException(413, f"The request is larger than the server's limit of {self.max_bytes // 2**20} MB.")


def _name_of(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None

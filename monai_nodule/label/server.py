"""The MONAI Label server: only the routes that scoring needs, behind checks that every request must pass."""

from __future__ import annotations

import asyncio
import logging
import secrets
import traceback
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from fastapi import APIRouter, BackgroundTasks, FastAPI, HTTPException, Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, UploadFile
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from monai_nodule.label import endpoints
from monai_nodule.label.app import NoduleApp
from monai_nodule.scans.limits import MAX_FILES

router = APIRouter()
logger = logging.getLogger(__name__)

_UPLOADS_AT_ONCE = 4
_SMALL_BYTES = 2**20
_STALL_SECONDS = 60


def build_server(
    studies: str, conf: dict[str, Any], *, hosts: frozenset[str], token: str | None, max_bytes: int
) -> Guard:
    """Loads and warms the models, and returns the ASGI app."""
    app = NoduleApp("", studies, conf | {"datastore": False})

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        app.sources.store.close()

    server = FastAPI(openapi_url=None, lifespan=lifespan)
    server.state.app = app
    server.get("/info/", response_model=None)(app.info)
    server.include_router(router)
    return Guard(server, hosts, token, max_bytes)


# The stock routes do their work on the event loop, where one slow request stalls all others.
@router.post("/infer/{model}", response_model=None)
async def infer(
    request: Request,
    tasks: BackgroundTasks,
    model: str,
    image: str = "",
    session_id: str = "",
    output: str | None = None,
) -> Any:
    """Score clicks in a worker thread."""
    async with request.form(max_files=3) as form:
        params, file = form.get("params", ""), form.get("file")
        if not isinstance(params, str) or isinstance(file, str):
            raise HTTPException(422, "params must be a text field, and file a file.")
        return await run_in_threadpool(
            endpoints.run_inference, request.app.state.app, tasks, model, image, session_id, params, file, None, output
        )


@router.put("/session/", response_model=None)
async def create_session(request: Request, tasks: BackgroundTasks, uncompress: bool = False, expiry: int = 0) -> Any:
    """Start a session from uploaded files, in a worker thread."""
    async with request.form(max_files=MAX_FILES) as form:
        files = [file for file in form.getlist("files") if isinstance(file, UploadFile)]
        return await run_in_threadpool(
            endpoints.create_session, request.app.state.app, tasks, uncompress, expiry, files
        )


@router.get("/session/{session_id}", response_model=None)
def get_session(request: Request, session_id: str, image: bool = False) -> Any:
    """Describe a session."""
    return endpoints.get_session(request.app.state.app, session_id, image=image)


@router.delete("/session/{session_id}", response_model=None)
def remove_session(request: Request, session_id: str) -> Any:
    """End a session."""
    return endpoints.remove_session(request.app.state.app, session_id)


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
        """Pass a request on to the app, or answer with the reason that it is refused."""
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

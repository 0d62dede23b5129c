"""The MONAI Label server with only the routes that scoring needs."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import APIRouter, BackgroundTasks, FastAPI, HTTPException, Request
from monailabel.config import settings
from monailabel.endpoints import info
from monailabel.interfaces.utils.app import apps
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from monai_nodule.label import endpoints
from monai_nodule.label.app import NoduleApp
from monai_nodule.label.guard import Guard
from monai_nodule.scans.limits import MAX_FILES

router = APIRouter()


def build_server(
    studies: str, conf: dict[str, Any], *, hosts: frozenset[str], token: str | None, max_bytes: int
) -> Guard:
    """Loads and warms the models, and returns the ASGI app."""
    app = NoduleApp("", studies, conf | {"datastore": False})
    # This is where MONAI Label's `app_instance` looks first.
    apps[f"{settings.MONAI_LABEL_APP_DIR}{settings.MONAI_LABEL_STUDIES}"] = app

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        app.sources.shelf.close()

    server = FastAPI(openapi_url=None, lifespan=lifespan)
    server.include_router(info.router)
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
    async with request.form(max_files=3) as form:
        params, file = form.get("params", ""), form.get("file")
        if not isinstance(params, str) or isinstance(file, str):
            raise HTTPException(422, "params must be a text field, and file a file.")
        return await run_in_threadpool(
            endpoints.run_inference, tasks, model, image, session_id, params, file, None, output
        )


@router.put("/session/", response_model=None)
async def create_session(request: Request, tasks: BackgroundTasks, uncompress: bool = False, expiry: int = 0) -> Any:
    async with request.form(max_files=MAX_FILES) as form:
        files = [file for file in form.getlist("files") if isinstance(file, UploadFile)]
        return await run_in_threadpool(endpoints.create_session, tasks, uncompress, expiry, files)


router.get("/session/{session_id}", response_model=None)(endpoints.get_session)
router.delete("/session/{session_id}", response_model=None)(endpoints.remove_session)

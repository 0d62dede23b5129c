"""Handlers for MONAI Label's /infer and /session routes, which speak its protocol without its traps.

The stock handlers let `params` name any file, take an expired session for the `image` beside it, and leave a failed
upload on disk.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, Protocol

from fastapi import BackgroundTasks, HTTPException
from monailabel.endpoints import infer, session
from monailabel.interfaces.utils.app import app_instance
from starlette.datastructures import UploadFile

from monai_nodule.errors import InputError
from monai_nodule.label.sources import Sources
from monai_nodule.label.task import NoduleTask
from monai_nodule.scans.scan import Scan


class App(Protocol):
    """What the handlers need of the MONAI Label app."""

    sources: Sources

    def task(self, model: str) -> NoduleTask:
        """Return the model's task, or answer 404."""

    def infer(self, request: dict[str, Any]) -> dict[str, Any]:
        """Score a request, and return the label's file and the result."""


def replace_stock_handlers() -> None:
    """Put these handlers behind the stock launcher's routes, which look them up by name on each request.

    An app can't add or replace routes there. If MONAI Label lacks one of the names, the app refuses to start.
    """
    for module, handler in (
        (infer, run_inference),
        (session, create_session),
        (session, get_session),
        (session, remove_session),
    ):
        if not hasattr(module, handler.__name__):
            raise InputError(f"This MONAI Label has no {module.__name__}.{handler.__name__}. Install version 0.8.4.")
        setattr(module, handler.__name__, _with_launchers_app(handler))


def _with_launchers_app(handler: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments: handler(app_instance(), *arguments)


def run_inference(
    app: App,
    tasks: BackgroundTasks,
    model: str,
    image: str,
    session_id: str,
    params: str,
    file: UploadFile | None,
    label: UploadFile | None,
    output: str | None,
) -> Any:
    """Score the clicks in `params`, and reply in the form that `output` names.

    A session wins over an upload, and an upload over `image`: stock clients send a name with both.
    """
    app.task(model)
    with app.sources.request():
        if output not in (None, "json", "image", "all"):
            raise InputError("output must be json, image or all.")
        request = _parsed(params) | {"model": model, "output": output}
        # No variable here holds the scan, which would keep it in memory beyond the block.
        answer = app.infer(request | {"image": _image(app, session_id, file, image)})
    return infer.send_response(None, answer, output, tasks)


def _image(app: App, session_id: str, file: UploadFile | None, name: str) -> Scan | str:
    if session_id:
        return app.sources.by_session(session_id)
    if file:
        return app.sources.by_upload([(file.filename or "", file.file)])
    if name:
        return name
    raise InputError("No scan was named. Add ?image= or ?session_id=, or upload a file.")


def _parsed(params: str) -> dict[str, Any]:
    try:
        parsed = json.loads(params or "{}")
    except (ValueError, RecursionError) as error:
        raise InputError(f"params is not JSON: {error}") from None
    if not isinstance(parsed, dict):
        raise InputError("params must be a JSON object.")
    if "image" in parsed or "session_id" in parsed:
        raise InputError("Name the scan in the address (?image= or ?session_id=), not in params.")
    return parsed


def create_session(
    app: App, tasks: BackgroundTasks, uncompress: bool, expiry: int, files: list[UploadFile]
) -> dict[str, Any]:
    """Keep an uploaded scan for `expiry` seconds after each use, and return the session's ID."""
    with app.sources.request():
        if not files:
            raise InputError("Send the scan in the field 'files'.")
        if uncompress and not (files[0].filename or "").lower().endswith(".zip"):
            raise InputError("The only archive that the server reads is a .zip of a DICOM folder.")
        session_id = app.sources.start_session([(file.filename or "", file.file) for file in files], expiry)
    return {"session_id": session_id, "session_info": get_session(app, session_id)}


def get_session(app: App, session_id: str, update_ts: bool = False, image: bool = False) -> dict[str, Any]:
    """Return a session's name and lifetime, but never its scan."""
    if image:
        raise HTTPException(403, "This server doesn't send scans.")
    return {"name": session_id, "expiry": app.sources.session(session_id).lifetime}


def remove_session(app: App, session_id: str) -> dict[str, Any]:
    """Delete a session's scan, and return what `get_session` said of it."""
    info = get_session(app, session_id)
    app.sources.end_session(session_id)
    return info

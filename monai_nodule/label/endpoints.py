"""Handlers for MONAI Label's /infer and /session routes, which speak its protocol without its traps.

Its own let `params` name any file, take an expired session for the `image` beside it, and leave a failed
upload on disk.
"""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from fastapi import BackgroundTasks, HTTPException
from monailabel.endpoints import infer, session
from monailabel.interfaces.utils.app import app_instance
from starlette.datastructures import UploadFile

from monai_nodule.errors import InputError

if TYPE_CHECKING:
    from monai_nodule.label.app import NoduleApp
    from monai_nodule.scans.scan import Scan


def replace_stock_handlers() -> None:
    """The stock routes look these up by name on each request, so the stock launcher gets them too."""
    infer.run_inference = run_inference
    session.create_session, session.get_session, session.remove_session = create_session, get_session, remove_session


def run_inference(
    tasks: BackgroundTasks,
    model: str,
    image: str,
    session_id: str,
    params: str,
    file: UploadFile | None,
    label: UploadFile | None,
    output: str | None,
) -> Any:
    """A session wins over an upload, and an upload over `image`: stock clients send a name with both."""
    app: NoduleApp = app_instance()
    app.task(model)
    with app.sources.request():
        if output not in (None, "json", "image", "all"):
            raise InputError("output must be json, image or all.")
        request = _parsed(params) | {"model": model, "output": output}
        # No variable here holds the scan, which would keep it in memory beyond the block.
        answer = app.infer(request | {"image": _image(app, session_id, file, image)})
    return infer.send_response(None, answer, output, tasks)


def _image(app: NoduleApp, session_id: str, file: UploadFile | None, name: str) -> Scan | str:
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


def create_session(tasks: BackgroundTasks, uncompress: bool, expiry: int, files: list[UploadFile]) -> dict[str, Any]:
    sources = app_instance().sources
    with sources.request():
        if not files:
            raise InputError("Send the scan in the field 'files'.")
        if uncompress and not (files[0].filename or "").lower().endswith(".zip"):
            raise InputError("The only archive that the server reads is a .zip of a DICOM folder.")
        session_id = sources.start_session([(file.filename or "", file.file) for file in files], expiry)
    return {"session_id": session_id, "session_info": get_session(session_id)}


def get_session(session_id: str, update_ts: bool = False, image: bool = False) -> dict[str, Any]:
    if image:
        raise HTTPException(403, "This server doesn't send scans.")
    return {"name": session_id, "expiry": app_instance().sources.session(session_id).lifetime}


def remove_session(session_id: str) -> dict[str, Any]:
    info = get_session(session_id)
    app_instance().sources.end_session(session_id)
    return info

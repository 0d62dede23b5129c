"""Fetches a series from a DICOMweb archive, whole or not at all."""

from __future__ import annotations

import os
import re
from functools import partial
from pathlib import Path

import requests
from dicomweb_client import DICOMwebClient
from fastapi import HTTPException

from monai_nodule.scans.limits import MAX_FILES

_UID = re.compile(r"[0-9.]{1,64}")
_STUDY_UID, _SERIES_UID, _INSTANCE_UID = "0020000D", "0020000E", "00080018"
_TIMEOUT_SECONDS = 60


class Archive:
    """The user name and password come from MONAI Label's own variables."""

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")

    def _client(self) -> DICOMwebClient:
        session = requests.Session()
        session.request = partial(session.request, timeout=_TIMEOUT_SECONDS)  # type: ignore[method-assign]
        if user := os.environ.get("MONAI_LABEL_DICOMWEB_USERNAME"):
            session.auth = (user, os.environ.get("MONAI_LABEL_DICOMWEB_PASSWORD", ""))
        client = DICOMwebClient(self._url, session=session)
        client.set_http_retry_params(retry=False)
        return client

    def contents(self, series: str) -> tuple[str, frozenset[str]]:
        """The series' study and the instances that it has now."""
        if not _UID.fullmatch(series):
            raise HTTPException(404, "There is no such image. With an archive, image is a Series Instance UID.")
        try:
            client = self._client()
            matches = client.search_for_series(
                search_filters={"SeriesInstanceUID": series}, fields=["StudyInstanceUID"]
            )
            studies = {match[_STUDY_UID]["Value"][0] for match in matches if match[_SERIES_UID]["Value"] == [series]}
            if len(studies) != 1:
                raise HTTPException(404, f"The archive has {len(studies)} series with that UID.")
            (study,) = studies
            instances = client.search_for_instances(study, series, get_remaining=True)
            return study, frozenset(instance[_INSTANCE_UID]["Value"][0] for instance in instances)
        except (OSError, KeyError, ValueError) as error:
            raise _failure(error) from None

    def download(self, study: str, series: str, instances: frozenset[str], folder: Path) -> None:
        if len(instances) > MAX_FILES:
            raise HTTPException(413, f"The series has more than {MAX_FILES:,} files.")
        received: set[str] = set()
        try:
            for dataset in self._client().iter_series(study, series, media_types=(("application/dicom", "*"),)):
                if "PixelData" in dataset:
                    dataset.save_as(folder / f"{len(received)}.dcm")
                    received.add(str(dataset.SOPInstanceUID))
        except Exception as error:
            raise _failure(error) from None
        if missing := instances - received:
            raise HTTPException(502, f"The archive sent no image for {len(missing)} of {len(instances)} instances.")


def _failure(error: Exception) -> HTTPException:
    """The library's own text would hold the archive's address."""
    status = getattr(getattr(error, "response", None), "status_code", None)
    return HTTPException(502, f"The archive didn't answer properly ({status or type(error).__name__}).")

"""Fetches a series from a DICOMweb archive, whole or not at all."""

from __future__ import annotations

import os
import re
from functools import partial
from pathlib import Path

import requests
from dicomweb_client import DICOMwebClient
from fastapi import HTTPException
from requests.adapters import HTTPAdapter
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from monai_nodule.scans.limits import MAX_FILES

_UID = re.compile(r"[0-9.]{1,64}")
_STUDY_UID, _SERIES_UID, _INSTANCE_UID = "0020000D", "0020000E", "00080018"
_INSTANCE_COUNT = "00201209"
_TIMEOUT_SECONDS = 60
_RETRIES, _LONGEST_WAIT_SECONDS = 4, 15


class _BoundedRetry(Retry):
    """Waits as long as Retry-After asks, or gives up if that is longer than a client would wait."""

    def parse_retry_after(self, retry_after: str) -> float:
        try:
            seconds = super().parse_retry_after(retry_after)
        except InvalidHeader:
            return 0
        if seconds > _LONGEST_WAIT_SECONDS:
            raise HTTPException(502, f"The archive is busy, and asks to wait {seconds:.0f} seconds or more.")
        return seconds


_WHEN_BUSY = _BoundedRetry(
    _RETRIES, connect=0, read=0, other=0, status_forcelist=(429, 503), backoff_factor=0.5, raise_on_status=False
)


class Archive:
    """The user name and password come from MONAI Label's own variables."""

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")

    def _client(self) -> DICOMwebClient:
        session = requests.Session()
        session.request = partial(session.request, timeout=_TIMEOUT_SECONDS)  # type: ignore[method-assign]
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=_WHEN_BUSY))
        if user := os.environ.get("MONAI_LABEL_DICOMWEB_USERNAME"):
            session.auth = (user, os.environ.get("MONAI_LABEL_DICOMWEB_PASSWORD", ""))
        client = DICOMwebClient(self._url, session=session)
        # The client's own retries ignore Retry-After.
        client.set_http_retry_params(retry=False)
        return client

    def contents(self, series: str) -> tuple[str, frozenset[str]]:
        """The series' study and the instances that it has now."""
        if not _UID.fullmatch(series):
            raise HTTPException(404, "There is no such image. With an archive, image is a Series Instance UID.")
        try:
            client = self._client()
            matches = client.search_for_series(
                search_filters={"SeriesInstanceUID": series},
                fields=["StudyInstanceUID", "NumberOfSeriesRelatedInstances"],
            )
            studies = {
                match[_STUDY_UID]["Value"][0]: match for match in matches if match[_SERIES_UID]["Value"] == [series]
            }
            if len(studies) != 1:
                raise HTTPException(404, f"The archive has {len(studies)} series with that UID.")
            ((study, match),) = studies.items()
            (count,) = match.get(_INSTANCE_COUNT, {}).get("Value") or [0]
            return study, _list_instances(client, study, series, int(count or 0))
        except (OSError, KeyError, ValueError) as error:
            raise _failure(error) from None

    def download(self, study: str, series: str, instances: frozenset[str], folder: Path) -> None:
        """Saves the series' images into `folder`, and fails unless all `instances` are among them."""
        received: set[str] = set()
        try:
            datasets = self._client().iter_series(study, series, media_types=(("application/dicom", "*"),))
            for count, dataset in enumerate(datasets, 1):
                _check_count(count)
                if "PixelData" in dataset:
                    dataset.save_as(folder / f"{len(received)}.dcm")
                    received.add(str(dataset.SOPInstanceUID))
        except HTTPException:
            raise
        except Exception as error:
            raise _failure(error) from None
        if missing := instances - received:
            raise HTTPException(502, f"The archive sent no image for {len(missing)} of {len(instances)} instances.")


def _list_instances(client: DICOMwebClient, study: str, series: str, count: int) -> frozenset[str]:
    """Pages until a page brings nothing new. An archive that ignores `offset` never sends an empty one.

    Such an archive may also cut its one page short, which shows against the `count` that it stated, if any.
    """
    instances: set[str] = set()
    offset = 0
    while True:
        page = [match[_INSTANCE_UID]["Value"][0] for match in client.search_for_instances(study, series, offset=offset)]
        if instances.issuperset(page):
            if page and len(instances) < count:
                raise HTTPException(502, f"The archive lists only {len(instances)} of the series' {count} instances.")
            return frozenset(instances)
        instances.update(page)
        _check_count(offset := offset + len(page))


def _check_count(files: int) -> None:
    if files > MAX_FILES:
        raise HTTPException(413, f"The series has more than {MAX_FILES:,} files.")


def _failure(error: Exception) -> HTTPException:
    """The library's own text would hold the archive's address."""
    status = getattr(getattr(error, "response", None), "status_code", None)
    return HTTPException(502, f"The archive didn't answer properly ({status or type(error).__name__}).")

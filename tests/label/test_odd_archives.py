"""Archives that page wrongly or are busy, as a mock on loopback."""

import json
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from fastapi import HTTPException
from support.scans import dicom_slices, write_dicom

from monai_nodule.label.archive import Archive
from monai_nodule.scans.limits import MAX_FILES

STUDY, SERIES, INSTANCES = "1.2", "1.2.3", [f"1.2.3.{number}" for number in range(5)]


class Handler(BaseHTTPRequestHandler):
    """The server's `page` gives the UIDs at an offset, and `busy` holds the replies that come first."""

    def do_GET(self):
        archive, url, status, headers = self.server, urlsplit(self.path), 200, {}
        archive.times.append(time.monotonic())
        if archive.busy:
            (status, headers), body = archive.busy.pop(0), b""
        elif url.path.endswith("/series"):
            values = {"0020000D": STUDY, "0020000E": SERIES, "00201209": len(INSTANCES)}
            body = json.dumps([{tag: {"Value": [value]} for tag, value in values.items()}]).encode()
        elif url.path.endswith("/instances"):
            offset = int(parse_qs(url.query).get("offset", [0])[0])
            body = json.dumps([{"00080018": {"Value": [uid]}} for uid in archive.page(offset)]).encode()
        else:
            headers = {"Content-Type": 'multipart/related; type="application/dicom"; boundary=cut'}
            parts = (b"\r\n--cut\r\nContent-Type: application/dicom\r\n\r\n" + file for file in archive.files)
            body = b"".join(parts) + b"\r\n--cut--"
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def mock():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.times, server.busy, server.page = [], [], lambda offset: INSTANCES[offset : offset + 2]
        server.archive = Archive(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    "page",
    [
        lambda offset: INSTANCES[offset : offset + 2],
        lambda _: INSTANCES,
        lambda offset: INSTANCES[min(offset, 3) :][:2],
    ],
    ids=["pages", "ignores the offset", "repeats its last page"],
)
def test_paging_ends_with_all_instances(mock, page):
    mock.page = page
    assert mock.archive.contents(SERIES) == (STUDY, set(INSTANCES)) and len(mock.times) <= 5


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        (lambda _: INSTANCES[:2], "only 2 of the series' 5"),
        (lambda offset: [f"1.{offset + number}" for number in range(MAX_FILES // 3)], "more than 50,000"),
    ],
)
def test_a_list_that_is_cut_short_or_endless_is_refused(mock, page, cause):
    mock.page = page
    with pytest.raises(HTTPException, match=cause):
        mock.archive.contents(SERIES)


def test_a_busy_archive_is_asked_again_when_it_says(mock):
    mock.busy = [(429, {"Retry-After": "1"}), (503, {"Retry-After": "soon"})]
    assert mock.archive.contents(SERIES) == (STUDY, set(INSTANCES))
    assert mock.times[1] - mock.times[0] >= 1


def test_a_download_is_tried_again_too(mock, tmp_path):
    slices = dicom_slices(np.zeros((4, 4, 3), np.int16), np.eye(4))
    mock.files = [file.read_bytes() for file in write_dicom(tmp_path / "ct", slices).iterdir()]
    mock.busy = [(503, {})]
    mock.archive.download(STUDY, SERIES, frozenset(image.SOPInstanceUID for image in slices), tmp_path)
    assert len(list(tmp_path.glob("*.dcm"))) == 3


@pytest.mark.parametrize(
    ("reply", "requests", "cause"),
    [
        ((503, {"Retry-After": "1"}), 5, "503"),
        ((429, {"Retry-After": "3600"}), 1, "wait 3600 seconds"),
        ((503, {"Retry-After": formatdate(2**32, usegmt=True)}), 1, "is busy"),
        ((500, {}), 1, "500"),
    ],
    ids=["always busy", "for an hour", "until a date", "broken"],
)
def test_retries_are_bounded(mock, reply, requests, cause):
    mock.busy = [reply] * 99
    with pytest.raises(HTTPException, match=cause) as failure:
        mock.archive.contents(SERIES)
    assert (failure.value.status_code, len(mock.times)) == (502, requests)

import os
import subprocess
import sys

import psutil
import pytest
import requests
import torch
from fastapi import HTTPException
from support.results import assert_same_numbers
from support.scans import LARGE, SMALL
from support.server import free_port, running, serving

from monai_nodule import Scorer, open_scan
from monai_nodule.cli.main import main
from monai_nodule.label.cache import ScanCache
from monai_nodule.label.task import NoduleTask

POINTS = {"points": [{"lps": LARGE.position}]}


@pytest.fixture(scope="module")
def stock_server(tmp_path_factory, studies):
    folder = tmp_path_factory.mktemp("stock")
    assert main(["label-app", str(folder / "app")]) == 0
    command = [sys.executable, "-m", "monailabel.main", "start_server", "--app", "app", "--studies", studies]
    with running(
        [*command, "--host", "127.0.0.1", "--port", free_port()], folder, r"running on (http://[\d.:]+)"
    ) as server:
        yield server


@pytest.fixture(params=["server", "stock_server"])
def either(request):
    """What holds under MONAI Label's stock launcher too."""
    return request.getfixturevalue(request.param)


def test_both_launchers_score_a_study_and_a_session(either, phantom_file):
    for source in ({"image": "Doe_Jane"}, {"session_id": either.session(phantom_file)}):
        assert either.infer(POINTS, **source).json()["nodules"][0]["verdict"] == "suspicious"


def test_no_parameter_names_a_file_outside_the_studies(either, studies, phantom_file):
    for image in (str(phantom_file), os.path.relpath(phantom_file, studies), "link", "unknown", "a\0"):
        assert either.infer(POINTS, image=image).status_code == 404
    assert either.infer(POINTS | {"image": str(phantom_file)}, image="Doe_Jane").status_code == 422
    assert either.infer(POINTS, session_id="../..", image="Doe_Jane").status_code == 404


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("a.nrrd", "NRRD0004\ntype: short\ndimension: 3\nspace: LPS\nsizes: 9 9 9\nencoding: raw\ndata file: {}\n\n"),
        ("a.mha", "NDims = 3\nDimSize = 9 9 9\nElementType = MET_SHORT\nElementDataFile = {}\n"),
    ],
)
def test_an_upload_cannot_name_another_file_as_its_voxels(either, phantom_file, name, header):
    reply = either.infer(POINTS, files={"file": (name, header.format(phantom_file))})
    assert reply.status_code == 422 and "own voxels" in reply.text


@pytest.mark.parametrize(
    ("params", "query", "status", "cause"),
    [
        ("{", {}, 422, "not JSON"),
        ("[]", {}, 422, "JSON object"),
        ({}, {}, 422, "No list of points"),
        ({"points": [[1, 2, 3]]}, {}, 422, "state its frame"),
        ({"points": [{"name": "a"}]}, {}, 422, "exactly one of"),
        ('{"points": [{"lps": [1, 2, NaN]}]}', {}, 422, "finite"),
        ({"foreground": [[1, 2, 3]] * 1001}, {}, 422, "at most 1,000"),
        (POINTS, {"image": ""}, 422, "No scan was named"),
        (POINTS, {"model": "liver"}, 404, "lung_nodule_mcn"),
    ],
)
def test_bad_input_reaches_the_client_with_its_cause(either, params, query, status, cause):
    reply = either.infer(params, **{"image": "Doe_Jane"} | query)
    assert reply.status_code == status and cause in reply.json()["detail"]


def test_uploads_leave_nothing_behind_and_no_name_is_logged(either, phantom_file):
    before, content = either.kept_files(), phantom_file.read_bytes()
    assert either.infer(POINTS, files={"file": ("Doe_John.nii", content)}).ok
    failed = either.infer(POINTS, files={"file": ("Doe_John.nii", content[:9999])})
    assert (
        requests.put(f"{either.address}/session/", files={"files": ("Doe_John.nii", content[:9999])}).status_code == 422
    )
    assert failed.status_code == 422 and "truncated" in failed.text and str(either.temporary) not in failed.text
    assert either.kept_files() == before
    assert "Doe_" not in either.log.read_text()


def test_an_upload_over_the_limit_is_refused_even_without_a_stated_length(server):
    start = b'--x\r\nContent-Disposition: form-data; name="files"; filename="a.nii"\r\n\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    for body in (start + bytes(41 * 2**20), iter([start, *[bytes(2**20)] * 41])):
        assert requests.put(f"{server.address}/session/", data=body, headers=headers).status_code == 413


def test_by_default_only_this_machine_and_no_web_page_reaches_the_server(server):
    listening = [c.laddr.ip for c in psutil.Process(server.process.pid).net_connections() if c.status == "LISTEN"]
    assert listening == ["127.0.0.1"]
    assert requests.get(f"{server.address}/info/", headers={"Host": "pages.example"}).status_code == 400
    reply = server.infer(POINTS, image="Doe_Jane", headers={"Origin": "https://pages.example"})
    assert reply.status_code == 403 and "access-control-allow-origin" not in reply.headers


def test_no_route_sends_deletes_or_proxies_a_scan(server, phantom_file):
    for method, path in [
        ("GET", "datastore/image?image=Doe_Jane"),
        ("DELETE", "datastore/?id=Doe_Jane"),
        ("GET", "proxy/dicom/a"),
        ("GET", "logs/"),
    ]:
        assert requests.request(method, f"{server.address}/{path}").status_code == 404
    assert requests.get(f"{server.address}/session/{server.session(phantom_file)}?image=true").status_code == 403


def test_listening_beyond_loopback_needs_a_token(capsys, monkeypatch):
    monkeypatch.delenv("MONAI_NODULE_TOKEN", raising=False)
    assert main(["serve", "--host", "0.0.0.0", "--port", "0"]) == 2
    assert "needs a token" in capsys.readouterr().err


def test_a_token_tls_and_an_allowed_host(tmp_path, phantom_file, monkeypatch):
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=x -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split()], cwd=tmp_path, check=True, capture_output=True)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "cert"))
    with serving(
        tmp_path, "--tls-cert=cert", "--tls-key=key", "--allow-host=CT.example", MONAI_NODULE_TOKEN="secret"
    ) as server:
        assert server.address.startswith("https://")
        for token, status in [("", 401), ("Bearer sécret", 401), ("Bearer secret", 200)]:
            assert requests.get(f"{server.address}/info/", headers={"Authorization": token}).status_code == status
        headers = {"Authorization": "Bearer secret"}
        assert requests.put(
            f"{server.address}/session/", files={"files": ("a.nii", phantom_file.read_bytes())}, headers=headers
        ).ok
        assert len(server.kept_files()) == 1
        host = subprocess.run(
            ["curl", "-s", "--cacert", tmp_path / "cert", "-H", "Host: ct.example", f"{server.address}/info/"],
            capture_output=True,
        )
        assert b"token is missing" in host.stdout
    assert not server.kept_files()


def test_on_the_torch_path_points_are_batched_and_lack_of_memory_fails_one_request(scorer, phantom_file, tmp_path):
    task, sizes = NoduleTask(Scorer(device="torch-cpu"), tmp_path), []
    request = {
        "image": open_scan(phantom_file),
        "output": "json",
        "points": [{"name": p.name, "lps": p.position} for p in (SMALL, LARGE)],
    }

    def full(module, inputs):
        sizes.append(len(inputs[0]))
        raise torch.OutOfMemoryError

    with torch.nn.modules.module.register_module_forward_pre_hook(full), pytest.raises(HTTPException) as failure:
        task(request)
    assert (failure.value.status_code, sizes) == (503, [2])
    assert_same_numbers(task(request)[1], scorer.score(request["image"], [SMALL, LARGE]).to_dict())


def test_the_cache_opens_a_scan_once_and_is_bounded_by_bytes(phantom_file):
    scan, opened = open_scan(phantom_file), []
    cache = ScanCache(2 * 260 * 180 * 100 * 4)
    for key in "abacab":
        cache.get(key, lambda key=key: opened.append(key) or scan)
    assert opened == list("abcb")

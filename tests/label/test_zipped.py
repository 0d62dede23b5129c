"""A zipped DICOM folder, by each way of naming a scan."""

import shutil
from pathlib import Path

from support.scans import LARGE, cropped, dicom_slices, write_dicom

from monai_nodule import open_scan
from monai_nodule.label.sources import find_studies


def test_a_zip_is_a_study_an_upload_and_a_session(server, studies, scorer, phantom, tmp_path):
    folder = write_dicom(tmp_path / "export" / "ct", dicom_slices(*cropped(*phantom, LARGE.position)))
    path = Path(shutil.make_archive(studies / "zipped", "zip", folder.parent))
    expected = scorer.score(open_scan(folder), [LARGE]).nodules[0]
    for source in (
        {"image": "zipped"},
        {"image": "zipped.zip"},
        {"files": {"file": ("CT.ZIP", path.read_bytes())}},
        {"session_id": server.session(path)},
        {"session_id": server.session(path, uncompress=True)},
    ):
        (nodule,) = server.infer([LARGE], **source).json()["nodules"]
        assert (nodule["score"], nodule["volume_mm3"]) == (expected.score, expected.volume_mm3)
    cut = server.infer([LARGE], files={"file": ("ct.zip", path.read_bytes()[:999])})
    assert cut.status_code == 422 and "upload.zip" in cut.text and str(server.temporary) not in cut.text


def test_a_folder_beside_its_zip_keeps_its_name(tmp_path):
    (tmp_path / "ct").mkdir()
    (tmp_path / "ct.zip").touch()
    assert [find_studies(tmp_path, name) for name in ("ct", "ct.zip")] == [[tmp_path / "ct"], [tmp_path / "ct.zip"]]

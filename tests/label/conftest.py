import shutil

import pytest

pytest.importorskip("monailabel", reason="needs the label extra")

from support.server import serving


@pytest.fixture(scope="package")
def studies(tmp_path_factory, phantom_file):
    folder = tmp_path_factory.mktemp("studies")
    shutil.copy(phantom_file, folder / "Doe_Jane.nii")
    (folder / "link.nii").symlink_to(phantom_file)
    return folder


@pytest.fixture(scope="package")
def server(tmp_path_factory, studies):
    with serving(
        tmp_path_factory.mktemp("server"), "--studies", studies, "--max-upload-mb=40", "--cache-mb=64"
    ) as server:
        yield server

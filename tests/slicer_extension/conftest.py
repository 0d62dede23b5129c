import os
import sys

import pytest

os.environ["QT_QPA_PLATFORM"] = "offscreen"
slicer = pytest.importorskip("slicer", reason="needs the slicer extra")
pytest.importorskip("monailabel", reason="needs the label extra")

from support.server import serving  # noqa: E402
from support.slicer_app import application  # noqa: E402


@pytest.fixture(scope="package")
def slicer_app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slicer")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME"):
            patch.setenv(name, str(folder))
        application.start(folder)
        yield


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def new_user(slicer_app, monkeypatch):
    """Opens the module. An exception in a slot or an observer, which Qt and VTK only print, fails the test."""
    from support.slicer_app.user import User

    users, errors = [], []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: errors.append(error))
    yield lambda: users.append(User()) or users[-1]
    for user in users:
        user.module.cleanup()
    slicer.mrmlScene.Clear()
    if errors:
        raise errors[0]


@pytest.fixture
def user(new_user, server):
    user = new_user()
    user.connect(server.address)
    return user

"""From a click in the Slicer panel to its answer, beside a request to a stock-style MONAI Label task."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from pathlib import Path

from timing import compare

from monai_nodule import Point

HERE = Path(__file__).parent


def compare_clicks(series: Path, point: Point, rounds: int) -> None:
    """Uses the tests' stand-in for the Slicer application."""
    sys.path.insert(0, str(HERE.parent / "tests"))
    with tempfile.TemporaryDirectory() as name:
        os.environ |= {"QT_QPA_PLATFORM": "offscreen", "XDG_CONFIG_HOME": name, "XDG_DATA_HOME": name}
        from support.server import free_port, running, serving
        from support.slicer_app import application

        folder = Path(name)
        app = shutil.copytree(HERE / "stock_app", folder / "stock")
        command = [sys.executable, "-m", "monailabel.main", "start_server", "--app", app, "--studies", "studies"]
        command += ["--host", "127.0.0.1", "--port", free_port()]
        application.start(folder)
        from support.slicer_app.user import User

        with (
            serving(folder) as ours,
            running(command, app, r"running on (http://[\d.:]+)", PYTHONPATH=str(HERE)) as stock,
        ):
            user = User()
            user.connect(ours.address)
            user.load(series)

            def click() -> None:
                user.click(point.position)
                user.wait()
                assert user.logic.rows[-1].verdict

            def request() -> None:
                assert stock.infer([point], image=str(series)).json()["nodules"][0]["verdict"]

            compare(
                "Another click, from the Slicer panel and back; a stock-style MONAI Label task", click, request, rounds
            )
            user.module.cleanup()

"""The server's private Python environment, built without administrator rights or a compiler."""

from __future__ import annotations

import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

DOWNLOADS = (
    "Set up downloads the installer uv, Python 3.11, PyTorch, MONAI and their libraries from PyPI, GitHub and "
    "pytorch.org: about 3 GB on disk, or more with an NVIDIA GPU, in a folder of their own and not in Slicer. "
    "No scan leaves this computer."
)

_HERE = Path(__file__).resolve().parent
# The extension's package carries the source; in a checkout it is the repository.
_SOURCE = _HERE / "package" if (_HERE / "package").is_dir() else _HERE.parents[2]
_SOURCE_PARTS = ("monai_nodule", "bundles", "pyproject.toml", "setup.py", "README.md", "LICENSE")
# MONAI Label asks for these, and the server never loads them. The first needs a compiler on some systems.
_LEFT_OUT = ("numpymaxflow", "torchvision", "mlflow", "tensorboard", "openslide-python", "openslide-bin", "lmdb")
_OWN_INDEX = ("UV_DEFAULT_INDEX", "UV_INDEX", "UV_FIND_LINKS")
_WINDOWS = os.name == "nt"

Run = Callable[[str, Sequence[object], Mapping[str, str]], None]


class Installation:
    """The private Python environment below `home`, from which the local server runs."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.python = home / "environment" / ("Scripts/python.exe" if _WINDOWS else "bin/python")
        self._receipt = home / "installed.txt"

    @property
    def ready(self) -> bool:
        """Whether a set-up ran to its end, for this version of the extension."""
        return self.python.exists() and self._receipt.exists() and self._receipt.read_text() == self._digest

    @cached_property
    def _digest(self) -> str:
        files = [path for part in _SOURCE_PARTS[:3] for path in (_SOURCE / part, *sorted((_SOURCE / part).rglob("*")))]
        contents = (path.read_bytes() for path in files if path.is_file() and path.suffix != ".pyc")
        return hashlib.sha256(b"".join(contents)).hexdigest()

    def build(self, run: Run, environment: Mapping[str, str]) -> None:
        """`run` takes a step's title, command and variables. `environment` is the one that Slicer was started in."""
        self.home.mkdir(parents=True, exist_ok=True)
        self._receipt.unlink(missing_ok=True)
        with tempfile.TemporaryDirectory(dir=self.home) as name:
            work = Path(name)
            own_python = shutil.which("PythonSlicer") or sys.executable
            pip = [own_python, "-m", "pip", "install", "--only-binary=:all:", "--target", work / "uv", "uv"]
            run("Step 1 of 3, the installer", pip, os.environ)
            uv = next((work / "uv").glob("*/uv.exe" if _WINDOWS else "bin/uv"))
            variables = {
                **environment,
                "UV_PYTHON_INSTALL_DIR": str(self.home / "python"),
                "UV_CACHE_DIR": str(work / "cache"),
            }
            run(
                "Step 2 of 3, Python", [uv, "venv", "--clear", "--python", "3.11", self.home / "environment"], variables
            )

            # Building writes beside the source, and the extension's own folder may be read-only.
            (work / "source").mkdir()
            for part in _SOURCE_PARTS:
                (shutil.copytree if (_SOURCE / part).is_dir() else shutil.copy)(_SOURCE / part, work / "source" / part)
            (work / "left-out.txt").write_text("".join(f"{name}; sys_platform == 'never'\n" for name in _LEFT_OUT))
            # A site that has its own package index takes torch from there too.
            torch = [] if any(name in environment for name in _OWN_INDEX) else ["--torch-backend=auto"]
            install = [uv, "--directory", work, "pip", "install", "--python", self.python, "--compile-bytecode", *torch]
            run(
                "Step 3 of 3, the server",
                [*install, "--overrides=left-out.txt", "torch==2.13.0", "./source[label]"],
                variables,
            )
        self._receipt.write_text(self._digest)

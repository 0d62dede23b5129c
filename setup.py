"""Copies the bundles into the package, so that an installed copy scores without a network."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithBundles(build_py):
    """The usual build of the package, with the folder `bundles` inside it."""

    def run(self) -> None:
        """Build the package, then copy the bundles in."""
        super().run()
        target = Path(self.build_lib, "monai_nodule", "bundles")
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree("bundles", target)


setup(cmdclass={"build_py": BuildWithBundles})

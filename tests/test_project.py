import ast
import re
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from monai_nodule.cli.main import main

ROOT = Path(__file__).parents[1]


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".") for alias in node.names)


def test_imports_go_down_the_documented_layers():
    table = (ROOT / "docs" / "architecture.md").read_text().partition("| Package |")[2].partition("\n\n")[0]
    layers = re.findall(r"`(\w+)`", "".join(line.split("|")[1] for line in table.splitlines()[2:]))
    assert set(layers) == {path.parent.name for path in ROOT.glob("monai_nodule/*/__init__.py")}
    for index, layer in enumerate(layers):
        for path in (ROOT / "monai_nodule" / layer).rglob("*.py"):
            used = {module.split(".")[1] for module in imports_of(path) if module.startswith("monai_nodule.")}
            assert not used & set(layers[:index]), path


def test_the_slicer_extension_imports_nothing_that_slicer_lacks():
    allowed = {*sys.stdlib_module_names, "LungNoduleScoreLib", "numpy", "qt", "slicer", "vtk"}
    for path in (ROOT / "slicer_extension").rglob("*.py"):
        assert {module.split(".")[0] for module in imports_of(path)} <= allowed, path


def test_every_imported_package_is_declared_where_it_is_needed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extra_of = {"label": "label", "serve.py": "label", "label_app.py": "label", "pyradiomics.py": "radiomics"}
    renamed = {"ignite": "pytorch-ignite", "radiomics": "pyradiomics-bhklab", "sklearn": "scikit-learn"}
    for path in (ROOT / "monai_nodule").rglob("*.py"):
        extras = [extra_of[part] for part in path.relative_to(ROOT).parts if part in extra_of]
        lines = project["dependencies"] + [line for extra in extras for line in project["optional-dependencies"][extra]]
        modules = {module.split(".")[0] for module in imports_of(path)} - {*sys.stdlib_module_names, "monai_nodule"}
        needed = {canonicalize_name(renamed.get(module, module)) for module in modules}
        assert needed <= {canonicalize_name(Requirement(line).name) for line in lines}, path


def test_the_extra_that_spells_out_the_others_lacks_nothing():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(extras["all"]) == {*extras["label"], *extras["radiomics"], *extras["dev"]}


@pytest.mark.parametrize(("python", "has_server"), [("3.11", True), ("3.12", True), ("3.13", False), ("3.14", False)])
def test_no_extra_asks_for_numpy_1_where_it_would_have_to_be_compiled(python, has_server):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    for extra in ("label", "all"):
        requirements = map(Requirement, extras[extra])
        names = {one.name for one in requirements if not one.marker or one.marker.evaluate({"python_version": python})}
        assert ("numpy" in names, "monailabel" in names) == (has_server, has_server)


@pytest.mark.parametrize(("python", "cure"), [((3, 12), "its 'label' extra"), ((3, 13), "Python 3.11 or 3.12")])
def test_without_monai_label_the_server_says_what_it_needs(python, cure, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "monailabel", None)
    monkeypatch.setattr(sys, "version_info", python)
    assert main(["serve", "--port=0"]) == 2 and cure in capsys.readouterr().err

import ast
import re
from pathlib import Path

from support.scans import dicom_slices, write_dicom

ROOT = Path(__file__).parents[1]


def test_imports_go_down_the_documented_layers():
    table = (ROOT / "docs" / "architecture.md").read_text().partition("| Package |")[2].partition("\n\n")[0]
    layers = re.findall(r"`(\w+)`", "".join(line.split("|")[1] for line in table.splitlines()[2:]))
    assert set(layers) == {path.parent.name for path in ROOT.glob("monai_nodule/*/__init__.py")}
    for index, layer in enumerate(layers):
        for path in (ROOT / "monai_nodule" / layer).rglob("*.py"):
            modules = [
                node.module for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)
            ]
            used = {module.split(".")[1] for module in modules if module.startswith("monai_nodule.")}
            assert not used & set(layers[:index]), path


def test_the_python_example_runs(phantom, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_dicom(tmp_path / "ct", dicom_slices(*phantom))
    Path("F.mrk.json").write_text(
        '{"markups": [{"coordinateSystem": "RAS", "controlPoints": [{"position": [70, 15, 25]}]}]}'
    )
    Path("cohort.csv").write_text("image,l,p,s\nct,68,10,10\n")
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs" / "scoring.md").read_text(), re.DOTALL)[1])
    assert re.search(r"extra scored 0\.\d+ suspicious", capsys.readouterr().out)
    assert Path("results/outlines/2.nii.gz").exists()

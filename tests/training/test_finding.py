"""Which models a folder holds, and which of them training takes."""

import shutil

import pytest
from support.cohorts import write_cohort

from monai_nodule.cli.main import main
from monai_nodule.errors import InputError
from monai_nodule.files import read_json, write_json
from monai_nodule.scoring.bundles import METADATA, SHIPPED, Bundle, bundles_in, default_model, find_bundle, models_in


def renamed(model, name, folder):
    """A copy of a shipped bundle in today's format, as the model `name`."""
    bundle = find_bundle(model)
    root = shutil.copytree(bundle.root, folder / f"lung_nodule_{name}")
    write_json(root / METADATA, bundle.metadata | {"name": root.name, "title": name.upper(), "format_version": 2})
    write_json(root / "configs" / "inference.json", bundle.config)
    return root


def test_a_folders_models_are_its_bundles_and_the_default_is_one_that_scores(tmp_path):
    assert models_in() == ["combined", "rgd", "mcn", "outline"]
    renamed("outline", "outline", tmp_path)
    renamed("mcn", "zeta", tmp_path)
    assert default_model(tmp_path) == "zeta"
    renamed("mcn", "mcn", tmp_path)
    (tmp_path / "lung_nodule_mcn_v0.1.0.zip").touch()
    assert default_model(tmp_path) == "mcn"
    assert [bundle.title for bundle in bundles_in(tmp_path)] == ["MCN", "OUTLINE", "ZETA"]
    assert models_in(tmp_path / "lung_nodule_zeta") == ["mcn", "outline", "zeta"]


def test_a_copy_that_keeps_its_old_name_is_no_further_model(tmp_path):
    shutil.copytree(SHIPPED / "lung_nodule_mcn", tmp_path / "lung_nodule_mine")
    assert models_in(tmp_path) == []
    with pytest.raises(InputError, match="Give it its folder's name"):
        find_bundle("mine", tmp_path)


@pytest.mark.parametrize(
    ("source", "name", "missing", "option", "cause"),
    [
        ("mcn", "texture", None, "--start=recalibrate", "can't be called 'texture'"),
        ("mcn", "mine", "train.json", "--start=scratch", "has no configs/train.json"),
        ("mcn", "mine", "paper.json", "--preset=paper", "has no preset 'paper'"),
        ("combined", "mine", None, "--start=scratch", "another combination"),
    ],
)
def test_a_bundle_that_cannot_be_trained_is_refused_at_once(tmp_path, capsys, source, name, missing, option, cause):
    root, cohort = renamed(source, name, tmp_path), write_cohort(tmp_path, 4)
    if missing:
        (root / "configs" / missing).unlink()
    command = ["train", cohort, f"--model={name}", option, "--bundles", tmp_path, "--out", tmp_path / "run"]
    assert main(list(map(str, command))) == 2 and cause in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_further_model_gets_the_fit_and_the_figures_of_the_one_it_copies(tmp_path, capsys):
    cohort, figures, fits = write_cohort(tmp_path, 8), [], []
    for name in ("mcn", "mine"):
        root, run = renamed("mcn", name, tmp_path), tmp_path / f"run-{name}"
        options = ["--start=recalibrate", "--folds=2", "--jobs=1", f"--bundles={root}", f"--out={run}"]
        assert main(["train", str(cohort), f"--model={name}", *options]) == 0
        figures.append(
            capsys.readouterr().out.replace(f"| {name.upper()} |", "| TITLE |").replace(f"({name.upper()})", "")
        )
        fits.append(Bundle.read(run / root.name).calibration)
    assert figures[0] == figures[1] and "| TITLE | 1.000" in figures[1] and fits[0] == fits[1]
    assert "| MINE |" in (run / root.name / "docs" / "README.md").read_text()
    assert read_json(run / "run.json")["models"].keys() == {"outline", "mine"}

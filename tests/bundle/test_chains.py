"""A bundle's config is the definition of its model: in a user's own pipeline, and after an edit."""

import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from monai.bundle import ConfigParser
from monai.bundle import run as run_bundle
from monai.data import CacheDataset, DataLoader
from monai.transforms import Compose, EnsureChannelFirstd, LoadImaged, MapTransform, Orientationd, ShiftIntensityd
from support.scans import LARGE, SMALL

from monai_nodule import InputError, Scorer, open_scan, transforms
from monai_nodule.bundle.export_record import write_export
from monai_nodule.scoring.bundles import SHIPPED, Bundle
from monai_nodule.scoring.chain import load_chain
from monai_nodule.scoring.runtime import OnnxNetwork
from monai_nodule.scoring.steps import BY_TARGET

RELEASED = Path(__file__).parent / "format-1"  # the configs that version 0.1.0 shipped, with the same weights
RELEASED_SCORES = json.loads((RELEASED / "scores.json").read_bytes())


def copy_of(folder, *models):
    return [shutil.copytree(SHIPPED / f"lung_nodule_{model}", folder / f"lung_nodule_{model}") for model in models]


def edit(root, change):
    path = root / "configs" / "inference.json"
    config = json.loads(path.read_bytes())
    change(config)
    path.write_text(json.dumps(config))


def scored(root, phantom_file):
    return Scorer(bundles=root).score(open_scan(phantom_file), [SMALL]).nodules[0]


def scored_by_monai(root, phantom_file, out, **overrides):
    (points := out.with_suffix(".csv")).write_text("l,p,s\n{},{},{}".format(*SMALL.position))
    paths = {"bundle_root": root, "image": phantom_file, "points": points, "output_dir": out}
    run_bundle(config_file=str(root / "configs/inference.json"), **{k: str(v) for k, v in paths.items()}, **overrides)
    return json.loads((out / "scores.json").read_bytes())["nodules"][0]


def append(step, where="preprocessing"):
    return lambda root: edit(root, lambda config: config[where]["transforms"].append(step))


def set_to(key, **values):
    return lambda root: edit(root, lambda config: config[key].update(values))


def other_weights(root):
    weights = torch.load(root / "models" / "model.pt")
    weights["fusion.6.bias"] += torch.tensor([0, 0.5])
    torch.save(weights, root / "models" / "model.pt")


SHIFT = append({"_target_": "ShiftIntensityd", "keys": "image", "offset": 0.2})
EDITS = {
    "a stock transform": SHIFT,
    "the window": set_to("settings", window=[-1000, 200]),
    "a step less": lambda root: edit(root, lambda config: config["preprocessing"]["transforms"].pop(2)),
    "a disabled step": lambda root: edit(root, lambda c: c["preprocessing"]["transforms"][2].update(_disabled_=True)),
    "postprocessing": append({"_target_": "ShiftIntensityd", "keys": "pred", "offset": 0.01}, "postprocessing"),
    "a setting of the network": set_to("settings", shortcut=2),
    "network_def": set_to("network_def", shortcut="$1 + 1"),
    "the weights": other_weights,
}


@pytest.mark.parametrize("change", EDITS.values(), ids=EDITS)
def test_an_edit_acts_alike_under_both_commands(change, phantom_file, tmp_path):
    (root,) = copy_of(tmp_path, "mcn")
    before = scored(root, phantom_file).score
    change(root)
    after = scored(root, phantom_file).score
    assert abs(after - before) > 0.002
    assert scored_by_monai(root, phantom_file, tmp_path / "out")["score"] == pytest.approx(after, abs=5e-4)


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("mcn", SHIFT),
        ("mcn", EDITS["postprocessing"]),
        ("outline", append({"_target_": "ShiftIntensityd", "keys": "pred", "offset": 2}, "postprocessing")),
    ],
)
def test_an_edit_to_a_part_reaches_the_combined_score(part, change, phantom_file, tmp_path):
    combined, edited = copy_of(tmp_path, "combined", part)
    before = scored(combined, phantom_file).score
    change(edited)
    after = scored(combined, phantom_file).score
    assert abs(after - before) > 5e-4
    assert scored_by_monai(combined, phantom_file, tmp_path / "out")["score"] == pytest.approx(after, abs=3e-4)


def test_an_override_on_monais_command_line_acts(phantom_file, tmp_path):
    (root,) = copy_of(tmp_path, "mcn")
    overridden = scored_by_monai(root, phantom_file, tmp_path / "out", **{"settings#window": [-1000, 200]})
    EDITS["the window"](root)
    assert overridden["score"] == pytest.approx(scored(root, phantom_file).score, abs=5e-4)


def test_our_own_steps_run_without_torch_even_when_edited(phantom_file, tmp_path):
    combined, mcn = copy_of(tmp_path, "combined", "mcn")
    EDITS["the window"](mcn)
    code = (
        "import sys; from monai_nodule.cli.main import main; "
        f"assert not main(['score', {str(phantom_file)!r}, '--lps=68,10,10', '--bundles', {str(combined)!r}]); "
        "assert not {'torch', 'monai'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_new_export_brings_the_quick_path_back(phantom_file, tmp_path):
    (root,) = copy_of(tmp_path, "mcn")
    other_weights(root)
    stale = scored(root, phantom_file).score
    assert not isinstance(load_chain(Bundle.read(root), "cpu").network, OnnxNetwork)
    write_export(root)
    assert isinstance(load_chain(Bundle.read(root), "cpu").network, OnnxNetwork)
    assert scored(root, phantom_file).score == pytest.approx(stale, abs=5e-4)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda steps: steps.insert(0, steps[2]), "must start its preprocessing with OutlineNoduled"),
        (lambda steps: steps.pop(1), "it lacks 'box'"),
        (lambda steps: steps[2].update(widow=1), "widow"),
    ],
)
def test_an_edit_that_cannot_act_is_refused(change, cause, phantom_file, tmp_path):
    (root,) = copy_of(tmp_path, "mcn")
    edit(root, lambda config: change(config["preprocessing"]["transforms"]))
    with pytest.raises(InputError, match=cause):
        scored(root, phantom_file)


def test_a_score_that_is_not_calibrated_gets_no_verdict(phantom_file, tmp_path):
    (root,) = copy_of(tmp_path, "mcn")
    edit(root, lambda config: config["postprocessing"]["transforms"].pop())
    nodule = scored(root, phantom_file)
    assert nodule.verdict == "uncertain" and "calibrated" in nodule.warnings[0]


@pytest.mark.parametrize("model", ["mcn", "rgd", "combined"])
def test_the_chain_runs_in_a_users_own_loader(model, phantom_file):
    root = SHIPPED / f"lung_nodule_{model}"
    parser = ConfigParser(Bundle.read(root).config | {"bundle_root": str(root), "device": "cpu"})
    network = parser.get_parsed_content("network").eval()
    network.load_state_dict(torch.load(root / "models" / "model.pt"))
    loading = [LoadImaged("image"), EnsureChannelFirstd("image"), Orientationd("image", "SAR")]
    pipeline = Compose([*loading, parser.get_parsed_content("preprocessing"), ShiftIntensityd("image", 0)])
    items = [{"image": str(phantom_file), "point": np.array(point.position)} for point in (SMALL, LARGE)]
    cached = CacheDataset(items, pipeline, cache_num=1, progress=False)
    (batch,) = DataLoader(cached, batch_size=2, num_workers=1)
    expected = Scorer(model).score(open_scan(phantom_file), [SMALL, LARGE]).nodules
    for row, nodule in enumerate(expected):
        image = batch["image"][row] if model != "combined" else batch["image"][row][None]
        radiomics = [batch["radiomics"][row].expand(len(image), -1)] if model == "rgd" else []
        with torch.no_grad():
            done = parser.get_parsed_content("postprocessing")({"pred": network(image, *radiomics)})
        assert done["pred"].item() == pytest.approx(nodule.score, abs=5e-4)


def test_a_step_can_be_lifted_out_and_sent_to_another_process(phantom_file):
    outline, item = transforms.OutlineNoduled("image"), {"image": phantom_file, "point": LARGE.position}
    first = outline(item)
    again = pickle.loads(pickle.dumps(outline))(item)
    assert first["image"].shape == (1, 50, 50, 50) and torch.equal(first["mask"], again["mask"])
    centre_ras = first["mask"].affine.numpy() @ [*np.argwhere(first["mask"][0].numpy() > 0.5).mean(axis=0), 1]
    assert centre_ras[:3] * [-1, -1, 1] == pytest.approx(LARGE.position, abs=1.5)


def test_each_transform_is_the_step_that_runs_without_monai():
    for target, step in BY_TARGET.items():
        transform = getattr(transforms, target.rpartition(".")[2])
        assert issubclass(transform, step) and issubclass(transform, MapTransform) == target.endswith("d")


@pytest.mark.parametrize("model", ["mcn", "rgd", "combined"])
def test_a_bundle_of_format_1_gives_its_old_score(model, phantom_file, tmp_path):
    for root in copy_of(tmp_path, "outline", "mcn", "rgd", "combined"):
        shutil.copytree(RELEASED / root.name, root / "configs", dirs_exist_ok=True)
        (root / "models" / "export.json").unlink()
    root = tmp_path / f"lung_nodule_{model}"
    assert scored(root, phantom_file).score == pytest.approx(RELEASED_SCORES[model], abs=5e-4)
    assert scored_by_monai(root, phantom_file, tmp_path / "out")["score"] == pytest.approx(
        RELEASED_SCORES[model], abs=5e-4
    )

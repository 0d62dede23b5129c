import json
import shutil
from types import SimpleNamespace

import pytest
from support.scans import LARGE, SMALL

from monai_nodule import InputError, Scorer, open_scan
from monai_nodule.scoring.bundles import SHIPPED
from monai_nodule.scoring.safeguards import too_large_to_reassure


@pytest.mark.parametrize(
    ("diameter", "texture", "calcification", "peak", "guarded"),
    [
        (7.9, 5, 0, 50, False),
        (8, 5, 0, 50, True),
        (20, 5, 0.9, 600, False),
        (20, 5, 0.9, 150, True),
        (20, 5, 0.4, 600, True),
        (5.9, 2, 0, 0, False),
        (6, 2, 0, 0, True),
        (6, 3.4, 0.9, 600, True),
    ],
)
def test_the_sizes_from_which_a_low_score_does_not_reassure(diameter, texture, calcification, peak, guarded):
    size = SimpleNamespace(mean_diameter_mm=diameter, peak_hu=peak)
    outline = SimpleNamespace(measurements=size, traits={"texture": texture, "calcification": calcification})
    assert bool(too_large_to_reassure(outline)) == guarded


@pytest.fixture
def bundle(tmp_path):
    return shutil.copytree(SHIPPED / "lung_nodule_mcn", tmp_path / "lung_nodule_mcn")


def test_a_model_that_finds_everything_harmless_is_overruled(bundle, phantom_file):
    (bundle / "models" / "calibration.json").write_text(json.dumps({"slope": 0, "intercept": -9, "low_below": 0.1}))
    small, large = Scorer("mcn", bundles=bundle.parent).score(open_scan(phantom_file), [SMALL, LARGE]).nodules
    assert (small.verdict, large.verdict) == ("low_suspicion", "uncertain")
    assert "not calcified" in large.warnings[0]


def test_a_bundle_without_calibration_gives_no_verdict_either_way(bundle, phantom_file):
    (bundle / "models" / "calibration.json").unlink()
    result = Scorer("mcn", bundles=bundle).score(open_scan(phantom_file), [SMALL, LARGE])
    assert {nodule.verdict for nodule in result.nodules} == {"uncertain"}
    assert "uncalibrated" in result.model.score_meaning


def test_the_shipped_model_never_stands_in_for_the_users(bundle):
    assert Scorer(bundles=bundle.parent).model.name == "mcn"
    with pytest.raises(InputError, match="holds no lung_nodule_rgd; it holds lung_nodule_mcn"):
        Scorer("rgd", bundles=bundle.parent)

"""Embeddings and saliency maps."""

import json

import nibabel
import numpy as np
import pytest
import torch
from monai.bundle import ConfigParser
from support.results import rows_of
from support.scans import LARGE, SMALL

from monai_nodule import Scorer, open_scan, read_cohort
from monai_nodule.cli.main import main
from monai_nodule.scoring.bundles import SHIPPED, Bundle, find_bundle
from monai_nodule.scoring.models import Models
from monai_nodule.scoring.saliency import LUNG_HU, Saliency


def test_the_files_lie_where_the_result_says_and_go_with_it(phantom_file, tmp_path, capsys):
    command = ["score", str(phantom_file), "--lps=-70,-15,25", "--lps=0,0,900", "--out", str(tmp_path), "--json"]
    assert main([*command, "--embeddings", "--saliency"]) == 1
    nodule = json.loads(capsys.readouterr().out)["nodules"][0]
    scored, missed = rows_of(tmp_path / nodule["embeddings"])
    assert len(scored) == 4 + 5 * 32 + 3 * 2 * 16 and float(scored["mcn_95"]) and missed["mcn_95"] == ""
    assert set(nodule["saliency"]) == {"rgd", "mcn", "combined"}
    for path in nodule["saliency"].values():
        image = nibabel.load(tmp_path / path)
        peak = image.affine @ [*np.unravel_index(image.get_fdata().argmax(), image.shape), 1]
        assert peak[:3] * [-1, -1, 1] == pytest.approx(SMALL.position, abs=4)
    main([*command, "--overwrite"])
    assert not (tmp_path / "embeddings.csv").exists() and not list(tmp_path.glob("saliency/*"))


def test_3d_mcns_embedding_is_its_capsules(phantom_file):
    root = SHIPPED / "lung_nodule_mcn"
    parser = ConfigParser(Bundle.read(root).config | {"bundle_root": str(root), "device": "cpu"})
    network = parser.get_parsed_content("network").eval()
    network.load_state_dict(torch.load(root / "models" / "model.pt"))
    image = parser.get_parsed_content("preprocessing")({"image": phantom_file, "point": LARGE.position})["image"]
    (nodule,) = Scorer("mcn", embeddings=True).score(open_scan(phantom_file), [LARGE]).nodules
    assert nodule.features["mcn"] == pytest.approx(network.outputs(image)[1].mean(dim=0).flatten().tolist(), abs=1e-4)


def test_a_resumed_cohort_keeps_both(phantom_file, tmp_path):
    (tmp_path / "cohort.csv").write_text(f"image,l,p,s\n{phantom_file},-70,-15,25")
    scorer, marks = Scorer("mcn", embeddings=True, saliency=True), read_cohort(tmp_path / "cohort.csv")
    (first,) = scorer.score_cohort(marks, resume_in=tmp_path / "out").nodules
    scorer._score_mark = None
    (kept,) = scorer.score_cohort(marks, resume_in=tmp_path / "out").nodules
    assert first.features and (kept.features, kept.saliency_map) == (first.features, first.saliency_map)


@pytest.mark.parametrize("lps", [(23.72, -47.65, -172.51), (-47.17, -29.91, -169.25)])
def test_blanking_a_maps_top_tenth_moves_the_score_more_than_a_random_tenth(lidc, lps):
    models = Models(find_bundle("combined").with_dependencies(), "cpu")
    outline = models.finder.outliner.at_click(lidc, lps)
    saliency, whole, tenth = Saliency.of(outline, models), models.predict(outline), outline.hu.size // 10

    def change(model, voxels):
        blanked = outline.hu.copy()
        blanked.flat[voxels] = LUNG_HU
        return abs(models.predict(outline, blanked)[model].score - whole[model].score)

    for model in whole:
        top = change(model, np.argsort(-saliency.on_cube(model), axis=None)[:tenth])
        assert top > max(change(model, np.random.default_rng(n).permutation(outline.hu.size)[:tenth]) for n in range(3))

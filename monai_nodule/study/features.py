"""What each fold's networks make of the nodules, kept in the run folder so that a head takes seconds to train."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from monai_nodule.arrays import Array, Floats, Ints
from monai_nodule.bundle.outputs import AllOutputs
from monai_nodule.cohorts.labels import Case
from monai_nodule.evaluation.observing import starting_points
from monai_nodule.files import replacing
from monai_nodule.mcn.patches import McnPatches
from monai_nodule.outline.measurements import soft_box
from monai_nodule.outline.outline import NotOutlinedError
from monai_nodule.rgd.patches import RgdInputs
from monai_nodule.scoring.models import Models
from monai_nodule.scoring.runtime import explaining_gpu_failure
from monai_nodule.study.networks import Networks
from monai_nodule.training.run_folder import inputs_digest, scoring_files

_WITH_HEADS = ("rgd", "further_cnns", "mcn")


class Features:
    """A fold's own nodules are seen through a click and its outline network, the others through their masks."""

    def __init__(self, cases: Sequence[Case], folds: Ints, networks: Networks) -> None:
        self.cases, self.folds, self.networks, self.run = cases, folds, networks, networks.run
        self.device = networks.recipe.scoring_device
        self._path = cache(self._name_after_inputs)

    def of(self, name: str, fold: int) -> dict[str, Array]:
        """`rows` are the cases; the other arrays have an entry for each of them and each view.

        Where no head is trained on a network, only the fold's own nodules are there.
        """
        path = self._path(name, fold)
        if not path.exists():
            with explaining_gpu_failure(self.device):
                _save(path, self._extract(name, fold))
        with np.load(path) as arrays:
            return dict(arrays)

    def clicked(self, fold: int) -> Iterator[tuple[int, Floats, Floats]]:
        """The row, cube and outline of each of the fold's nodules that could be outlined."""
        path, rows = self._path("outlines", fold), np.flatnonzero(self.folds == fold)
        if not path.exists():
            finder, found = Models(self.run.bundles([], fold), self.device).finder, {}
            for index, _, scan, mark, _ in starting_points([self.cases[row] for row in rows], ["click"]):
                try:
                    outline = finder.find(scan, mark)
                except NotOutlinedError:
                    continue
                found[str(rows[index])] = np.stack([outline.hu, outline.shares]).astype(np.float16)
            _save(path, found)
        with np.load(path) as arrays:
            for row in arrays:
                hu, shares = arrays[row].astype(np.float32)
                yield int(row), hu, shares

    def _trained_on(self, fold: int) -> Iterator[tuple[int, Floats, Floats]]:
        cubes, rows = self.run.cubes(self.run.bundles([], fold)["outline"].settings), np.flatnonzero(self.folds != fold)
        for row in rows:
            (cube,) = cubes.read([self.cases[row].mark])
            if cube.mask.any():
                yield int(row), cube.hu.astype(np.float32), cube.mask.astype(np.float32)

    @torch.no_grad()
    def _extract(self, name: str, fold: int) -> dict[str, Array]:
        settings, device = self.networks.config(name).get_parsed_content("settings"), self.device
        network, rows, found = AllOutputs(self.networks.load(name, fold).to(device)), [], []
        nodules = chain(self.clicked(fold), self._trained_on(fold) if name in _WITH_HEADS else ())
        for row, hu, shares in tqdm(nodules, f"Features of {name}, fold {fold}", leave=False, disable=None):
            if "backbones" in settings:
                images, radiomics = RgdInputs.of(settings)(hu, shares)
                features, logits, _ = network(torch.from_numpy(images).to(device))
                own = {"radiomics": radiomics}
            else:
                logits, features = network(torch.from_numpy(McnPatches.of(settings)(hu, soft_box(shares))).to(device))
                own = {}
            rows.append(row)
            found.append(own | {"logits": logits.cpu().numpy(), "features": features.cpu().numpy()})
        return {"rows": np.array(rows), **{key: np.stack([own[key] for own in found]) for key in found[0]}}

    def _name_after_inputs(self, name: str, fold: int) -> Path:
        files = scoring_files(self.run.bundles([], fold).values())
        files += [] if name == "outlines" else [self.networks.checkpoint(name, fold)]
        return self.run.of_fold(fold) / "features" / f"{name}_{inputs_digest(self.cases, files)}.npz"


def _save(path: Path, arrays: dict[str, Array]) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, **arrays)  # type: ignore[arg-type]

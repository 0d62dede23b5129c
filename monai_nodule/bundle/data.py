"""A cohort table as the items of a bundle's datasets."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from monai_nodule.bundle.errors import exiting_on_bad_input
from monai_nodule.cohorts.cubes import CubeCache
from monai_nodule.cohorts.examples import cut_background, read_examples
from monai_nodule.cohorts.folds import assign_folds, split
from monai_nodule.cohorts.labels import Case, read_cases
from monai_nodule.cohorts.table import read_cohort
from monai_nodule.errors import InputError, reading
from monai_nodule.sampling.example import Example
from monai_nodule.scoring.bundles import Bundle, overlap_note

logger = logging.getLogger(__name__)

Item = dict[str, Any]

SCANS = "the cohort's scans or masks"
BACKGROUND = "the background"
_CUBE_NAME_LENGTH = 32


class CubeContents:
    """What the cases' scans and masks give training to see. Copying or touching their files doesn't change it.

    Make it before any cube is cut.
    """

    def __init__(self, cache: CubeCache, cases: Sequence[Case]) -> None:
        self._cache, self._marks = cache, [case.mark for case in cases]
        self._earlier = {path for path in cache.folder.glob("*.npz") if len(path.stem) == _CUBE_NAME_LENGTH}

    def digest(self) -> str:
        """Return a digest of the cubes' voxels and masks."""
        return hashlib.sha256("".join(map(_cube_digest, self._cache.fill(self._marks))).encode()).hexdigest()

    def discard_changed(self) -> bool:
        """Delete the newly cut cubes that are unlike all earlier ones, and return whether there were any.

        The cache is the only trace of what version 0.1.0 trained on, so it must stay as that left it.
        """
        new = set(self._cache.fill(self._marks)) - self._earlier
        earlier = set(map(_cube_digest, self._earlier if new else ()))
        unlike = [path for path in new if earlier and _cube_digest(path) not in earlier]
        for path in unlike:
            path.unlink()
        return bool(unlike)


def _cube_digest(path: Path) -> str:
    with reading(path), np.load(path) as arrays:
        return hashlib.sha256(arrays["hu"].tobytes() + arrays["mask"].tobytes()).hexdigest()


def background_digest(examples: Sequence[Example]) -> str:
    """Return a digest of the voxels around the background places."""
    return hashlib.sha256(b"".join(hashlib.sha256(example.hu.tobytes()).digest() for example in examples)).hexdigest()


class CohortData:
    """A cohort, split by patient.

    Args:
        cohort: the table.
        fold: the fold to hold out, of `folds`; with none, every row is trained on.
        settings: the bundle's.
        cubes: the folder of the cache of cubes.
        background: a table of places without a nodule, added to the training items.
        dataset_dir: the folder that `cohort` and `background` are relative to.
    """

    @exiting_on_bad_input()
    def __init__(
        self,
        cohort: str | None,
        fold: int | None,
        folds: int,
        settings: dict[str, Any],
        cubes: str,
        background: str | None = None,
        dataset_dir: str = ".",
    ) -> None:
        if not cohort:
            raise InputError("No cohort was given. Add --cohort COHORT.csv.")
        self.trained_on, self.held_out = split(read_cases(Path(str(dataset_dir), str(cohort))), fold, folds)
        self._cache = CubeCache(Path(cubes), settings["cube_size"], settings["spacing"])
        self.contents = CubeContents(self._cache, self.trained_on)
        unseen = {case.mark.patient_id for case in self.held_out}
        marks = read_cohort(Path(str(dataset_dir), str(background))) if background else []
        self._background = [mark for mark in marks if mark.patient_id not in unseen]

    @exiting_on_bad_input()
    def training_items(self) -> list[Item]:
        """Return an item for each row that is trained on and has an outline, and for each background place."""
        return self._items(self.trained_on) + [{"example": example} for example in self._background_examples]

    @cached_property
    def _background_examples(self) -> list[Example]:
        return cut_background(self._background, size=self._cache.size, spacing=self._cache.spacing)

    def dependencies(self) -> dict[str, str]:
        """Return digests of the voxels that are trained on, by name."""
        return {SCANS: self.contents.digest(), BACKGROUND: background_digest(self._background_examples)}

    def inner_split(self, items: list[Item], folds: int) -> tuple[list[Item], list[Item]]:
        """The training items less one of `folds` groups of patients, and that group; with 0, all items twice."""
        if not folds:
            return items, items
        pairs = list(zip(items, assign_folds([replace(item["case"], fold=None) for item in items], folds), strict=True))
        return [item for item, fold in pairs if fold], [item for item, fold in pairs if not fold]

    @exiting_on_bad_input()
    def validation_items(self) -> list[Item]:
        """Return an item for each row that is held out and has an outline."""
        return self._items(self.held_out)

    @exiting_on_bad_input()
    def evaluation_items(self, bundle_root: str) -> list[Item]:
        """The fold that is held out or, with none, every row."""
        cases = self.held_out or self.trained_on
        if note := overlap_note((case.mark.patient_id for case in cases), [Bundle.read(Path(bundle_root))]):
            logger.warning(note)
        return self._items(cases)

    def _items(self, cases: Sequence[Case]) -> list[Item]:
        pairs = zip(cases, read_examples(cases, self._cache), strict=True)
        return [{"case": case, "example": example} for case, example in pairs if example.mask.any()]

    @property
    def digest(self) -> str:
        """Changes with the rows that are trained on."""
        rows = [case.record.cells for case in self.trained_on] + [mark.name for mark in self._background]
        return hashlib.sha256(repr(rows).encode()).hexdigest()

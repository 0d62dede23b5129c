"""The result as a folder: `scores.json`, `scores.csv`, `outlines/` and, if asked for, `reports/` and `dicom/`."""

from __future__ import annotations

import gzip
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from monai_nodule.arrays import Array, Floats
from monai_nodule.errors import InputError
from monai_nodule.files import claim, remove_files, write_bytes, write_json
from monai_nodule.reports.ownership import CSV, EMBEDDINGS, JSON, check_replaceable, staging
from monai_nodule.scoring.journal import journal_files
from monai_nodule.scoring.nodule import Nodule
from monai_nodule.scoring.patients import rows_by_patient
from monai_nodule.scoring.result import Result
from monai_nodule.tables import write_rows


@contextmanager
def reserve(folder: Path, *, overwrite: bool) -> Iterator[None]:
    """Refuses a folder that can't take a result, and keeps other runs out of it until the block ends.

    Entered before scoring too, so that no run is wasted.
    """
    with claim(folder):
        check_replaceable(folder, [JSON, CSV], overwrite=overwrite)
        yield


def save_result(
    result: Result,
    folder: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    report: bool = False,
    dicom: bool = False,
) -> Result:
    """Writes the result, and returns it with the paths of each nodule's files. Those are numbered, never named.

    Everything is written aside first, so a full disk leaves the folder as it was. `overwrite` replaces the files
    that an earlier result lists, and no others. While another run writes into the folder, this one is refused.
    """
    folder = Path(folder)
    _check_inputs_stay(result, folder)
    with reserve(folder, overwrite=overwrite):
        with staging(folder, overwrite=overwrite) as aside:
            nodules = [_with_volumes(nodule, aside, row) for row, nodule in enumerate(result.nodules, 1)]
            if any(nodule.features for nodule in nodules):
                _add_embeddings(nodules, aside)
            if dicom:
                _add_dicom(nodules, result, aside)
            if report:
                _add_reports(nodules, result, aside)
            result = replace(result, nodules=nodules)
            write_csv(result, aside / CSV)
            write_json(aside / JSON, result.to_dict())
        remove_files(folder, journal_files(folder))
    return result


def write_csv(result: Result, path: Path) -> None:
    """Write the result's table, a row for each nodule."""
    write_rows(path, *result.table())


def _check_inputs_stay(result: Result, folder: Path) -> None:
    """An earlier result's outline that the user has corrected and given back as a mask is theirs now."""
    outlines = (folder / "outlines").resolve()
    for path in filter(None, (nodule.mask_file for nodule in result.nodules)):
        if path.resolve().parent == outlines:
            raise InputError(
                f"{path} is a mask of this cohort, and the result would replace it. Choose another folder."
            )


def _with_volumes(nodule: Nodule, folder: Path, row: int) -> Nodule:
    """Write the nodule's outline and saliency maps, and return it with their paths."""
    from monai_nodule.scans.nifti import nifti_bytes

    def write(path: str, voxels: Array, affine_lps: Floats) -> str:
        write_bytes(folder / path, gzip.compress(nifti_bytes(voxels, affine_lps), 6, mtime=0))
        return path

    mask, saliency, maps = nodule.mask, nodule.saliency_map, {}
    outline = write(f"outlines/{row}.nii.gz", mask.voxels.astype(np.uint8), mask.affine_lps) if mask else None
    if saliency:
        for model in saliency.changes:
            maps[model] = write(f"saliency/{row}_{model}.nii.gz", saliency.on_cube(model), saliency.grid.affine)
    return replace(nodule, outline=outline, saliency=maps, embeddings=None, report=None, dicom=None)


def _add_embeddings(nodules: list[Nodule], folder: Path) -> None:
    """A row for each nodule, as in `scores.csv`. One that wasn't scored has empty cells."""

    def cells(nodule: Nodule) -> dict[str, float]:
        return {f"{model}_{n}": value for model, values in nodule.features.items() for n, value in enumerate(values)}

    keys = ("name", "patient_id", "image")
    rows = (
        {"row": row, **{key: getattr(nodule, key) for key in keys}, **cells(nodule)}
        for row, nodule in enumerate(nodules, 1)
    )
    write_rows(folder / EMBEDDINGS, ["row", *keys, *cells(next(n for n in nodules if n.features))], rows)
    nodules[:] = [replace(nodule, embeddings=EMBEDDINGS) for nodule in nodules]


def _add_reports(nodules: list[Nodule], result: Result, folder: Path) -> None:
    from monai_nodule.reports.page import as_html

    for number, rows in enumerate(rows_by_patient(nodules), 1):
        page = as_html(replace(result, nodules=[nodules[row] for row in rows]))
        write_bytes(folder / (path := f"reports/{number}.html"), page.encode(errors="replace"))
        for row in rows:
            nodules[row] = replace(nodules[row], report=path)


def _add_dicom(nodules: list[Nodule], result: Result, folder: Path) -> None:
    """A scan that DICOM results can't refer to stops no other."""
    from monai_nodule.reports.dicom import write_dicom

    scans = defaultdict(list)
    for row, nodule in enumerate(nodules):
        if nodule.mask and nodule.scan:
            scans[nodule.scan].append(row)
    for number, (open_scan, rows) in enumerate(scans.items(), 1):
        try:
            write_dicom([nodules[row] for row in rows], open_scan(), result.model, folder / (path := f"dicom/{number}"))
        except InputError as error:
            for row in rows:
                nodules[row] = replace(nodules[row], warnings=[*nodules[row].warnings, f"No DICOM results: {error}"])
        else:
            for row in rows:
                nodules[row] = replace(nodules[row], dicom=path)

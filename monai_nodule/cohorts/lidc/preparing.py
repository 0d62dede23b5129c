"""Turns a download of LIDC-IDRI into a cohort table with masks, a folder of images at a time."""

from __future__ import annotations

import gzip
import hashlib
import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from monai_nodule.cohorts.lidc.annotations import (
    CHARACTERISTICS,
    Drawn,
    consensus,
    nodules_of,
    read_annotations,
    series_of,
)
from monai_nodule.cohorts.lidc.ledger import COHORT, INDEX, RECORDS, Ledger
from monai_nodule.errors import InputError, reading
from monai_nodule.files import claim, read_json, remove_files, write_json
from monai_nodule.scans.dicom_frames import Frame, read_frames
from monai_nodule.scans.dicom_series import scan_of
from monai_nodule.scans.nifti import nifti_bytes
from monai_nodule.scans.stamp import state_of
from monai_nodule.tables import write_rows

_FORMAT_VERSION = 1
_WORTH_WORKERS = 8  # folders; starting a worker takes as long as a few


@dataclass(frozen=True)
class Prepared:
    """`problems` are of the series that were left out."""

    nodules: int
    patients: int
    problems: list[str]


def prepare_lidc(download: Path, out: Path, *, fewest_readers: int = 1, jobs: int = 1) -> Prepared:
    """Writes `out/cohort.csv`. A folder that was done before is done again only if its files have changed.

    No file in `out` is replaced or deleted unless an earlier run wrote it, and it is still as that run left it.
    """
    with claim(out):
        return _prepare(download, Ledger(out.absolute()), fewest_readers, jobs)


def _prepare(download: Path, ledger: Ledger, fewest_readers: int, jobs: int) -> Prepared:
    out = ledger.folder
    ledger.check_free()
    folders, annotations = _find(download, out)
    if not annotations:
        raise InputError(f"{download} holds none of LIDC-IDRI's XML files. Unpack the annotations anywhere below it.")
    ledger.start()
    ledger.write(INDEX, json.dumps(annotations).encode())
    work = Parallel(jobs if len(folders) > _WORTH_WORKERS else 1, return_as="generator")
    tasks = (delayed(_prepare_folder)(folder, ledger) for folder in folders)
    records = list(tqdm(work(tasks), "Preparing", len(folders), leave=False, disable=None))
    problems: list[str] = []
    names, patients, seen = Counter[str](), set[str](), set[str]()

    def rows() -> Iterator[dict[str, Any]]:
        for record in records:
            done = read_json(record)
            problems.extend(done["problems"])
            # A series that was downloaded twice counts once.
            fresh = [
                row
                for row in done["rows"]
                if row["series"] not in seen and len(row["ratings"].split()) >= fewest_readers
            ]
            seen.update(row["series"] for row in fresh)
            for row in fresh:
                names[row["name"]] += 1
                patients.add(row["patient_id"])
                yield row | ({"name": f"{row['name']}.{names[row['name']]}"} if names[row["name"]] > 1 else {})

    columns = next((list(row) for record in records for row in read_json(record)["rows"]), None)
    if not columns:
        problem = next((problem for record in records for problem in read_json(record)["problems"]), "")
        raise InputError(f"{download} holds no CT series with an outlined nodule. {problem}")
    with TemporaryDirectory() as scratch:
        write_rows(table := Path(scratch, COHORT), columns, rows())
        ledger.write(COHORT, table.read_bytes())
    return Prepared(names.total(), len(patients), problems)


def _find(download: Path, out: Path) -> tuple[list[Path], dict[str, str]]:
    """The folders that hold files, and each series' XML. Of two, a correction wins, and then the first by name."""
    if not download.is_dir():
        raise InputError(f"{download} is not a folder.")
    folders, annotations = [], {}
    outputs = {(out / name).resolve() for name in (RECORDS, "masks", "scans")}
    for parent, below, files in os.walk(download.absolute()):
        below[:] = sorted(name for name in below if Path(parent, name).resolve() not in outputs and name[0] != ".")
        xml = sorted(name for name in files if name.lower().endswith(".xml"))
        if len(xml) < len(files):
            folders.append(Path(parent))
        for name in xml:
            if (uid := series_of(Path(parent, name))) and (uid not in annotations or "correct" in name.lower()):
                annotations[uid] = str(Path(parent, name))
    return folders, annotations


def _prepare_folder(folder: Path, ledger: Ledger) -> Path:
    """Returns the file with the folder's rows."""
    out, index = ledger.folder, ledger.folder / INDEX
    annotations = _annotations(index, state_of(index))
    files = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    record = out / RECORDS / f"{hashlib.sha256(os.fsencode(folder)).hexdigest()[:32]}.json"

    def state(uids: list[str]) -> str:
        sources = [*files, *(Path(annotations[uid]) for uid in uids if uid in annotations)]
        return hashlib.sha256(repr([_FORMAT_VERSION, *map(state_of, sources)]).encode()).hexdigest()

    if record.exists() and (done := read_json(record))["state"] == state(done["series"]):
        masks = (row["mask"] for row in done["rows"] if row["mask"])
        if not done["problems"] and all((out / mask).exists() for mask in masks):
            return record
    series, rows, problems = defaultdict(list), [], []
    try:
        for frame in (frame for file in files for frame in read_frames(file) if frame.modality == "CT"):
            series[frame.series].append(frame)
        for uid, frames in series.items():
            if uid not in annotations:
                raise InputError("no XML file annotates this series")
            with reading(folder):
                rows += rows_of_series(frames, uid, Path(annotations[uid]), ledger)
    except InputError as error:
        problems.append(f"{folder}: {str(error).rstrip('.')}.")
    write_json(record, {"state": state(list(series)), "series": list(series), "rows": rows, "problems": problems})
    return record


@lru_cache(1)
def _annotations(index: Path, _state: object) -> dict[str, str]:
    """Read once by each worker: sent with each folder, it would cost the square of the download's size."""
    return dict(read_json(index))


def rows_of_series(frames: list[Frame], uid: str, annotations: Path, ledger: Ledger) -> list[dict[str, Any]]:
    """Nodules are numbered from the feet up."""
    folder, kept = frames[0].stamp.path.parent, _one_at_each_position(frames)
    if not re.fullmatch(r"\d[\d.]*", uid):
        raise InputError("the series has no usable UID")
    scan = scan_of(kept, folder)
    if not scan.exam.patient_id:
        raise InputError("the series has no patient ID")
    outlines = [Drawn.on(scan.geometry, annotation) for annotation in read_annotations(annotations)]
    if len(kept) < len(frames):
        folder = _copy_of(kept, f"scans/{uid}", ledger)
    shared = {"patient_id": scan.exam.patient_id, "image": _relative(folder, ledger.folder), "series": uid}
    spacings = np.linalg.norm(scan.geometry.axes[0]), np.median(np.diff(scan.geometry.heights))
    rows = []
    for number, readings in enumerate(nodules_of(outlines, scan.thickness or float(spacings[1])), 1):
        mask, affine = consensus(readings)
        path = f"masks/{uid}/{number}.nii.gz" if mask.any() else None
        if path:
            ledger.write(path, gzip.compress(nifti_bytes(mask.astype(np.uint8), affine), 6, mtime=0))
        centre = scan.geometry.lps_from_voxel(np.mean([outline.points.mean(axis=0) for outline in readings], axis=0))
        rated = {
            name: [mark for o in readings if (mark := o.annotation.characteristics.get(name))]
            for name in CHARACTERISTICS
        }
        rows.append(
            {
                "name": f"{re.sub('^LIDC-IDRI-', '', scan.exam.patient_id)}-{number}",
                **shared,
                "mask": path,
                **dict(zip("lps", np.round(centre, 2).tolist(), strict=True)),
                "ratings": " ".join(str(outline.annotation.malignancy) for outline in readings),
                **{name: round(fmean(marks), 2) if marks else None for name, marks in rated.items()},
                "diameter_mm": round(fmean(outline.diameter_mm for outline in readings), 2),
                "volume_mm3": round(fmean(outline.volume_mm3 for outline in readings), 2),
                "scan_pixel_spacing": round(float(spacings[0]), 2),
                "scan_slice_spacing": round(float(spacings[1]), 2),
            }
        )
    return rows


def _one_at_each_position(frames: list[Frame]) -> list[Frame]:
    """A few of the archive's series have two slices at one position. The lower instance number counts."""
    kept: dict[float, Frame] = {}
    for frame in frames:
        first = kept.setdefault(height := round(frame.position[2], 2), frame)
        if first is not frame:
            kept[height] = min(first, frame, key=_instance_number)
    return list(kept.values())


def _instance_number(frame: Frame) -> int:
    return int(frame.header.get("InstanceNumber", 0))


def _copy_of(frames: list[Frame], name: str, ledger: Ledger) -> Path:
    """Scoring refuses a series with such slices, so it gets one without them."""
    copies = {f"{name}/{frame.stamp.path.name}": frame.stamp.path for frame in frames}
    others = {f"{name}/{path.name}" for path in (ledger.folder / name).glob("*")} - copies.keys()
    remove_files(ledger.folder, filter(ledger.owns, others))
    for copy, source in copies.items():
        ledger.write(copy, source.read_bytes())
    return ledger.folder / name


def _relative(path: Path, start: Path) -> str:
    path, start = path.resolve(), start.resolve()
    return Path(os.path.relpath(path, start) if path.drive == start.drive else path).as_posix()

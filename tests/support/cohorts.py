"""A small cohort of drawn nodules, in which the large ones are malignant."""

import json
import shutil

import numpy as np

from monai_nodule.scans.nifti import nifti_bytes
from support.scans import ball, positions_of


def write_cohort(folder, patients=12):
    folder.mkdir(parents=True, exist_ok=True)
    rng, lines = np.random.default_rng(0), ["name,patient_id,image,mask,l,p,s,ratings"]
    positions = positions_of(np.eye(4), (50, 50, 50))
    for number in range(patients):
        diameter = rng.uniform(20, 26) if number % 2 else rng.uniform(5, 7)
        hu = ball(positions, 25, diameter)
        noise = rng.normal(0, 20, hu.shape).astype(np.int16)
        (folder / f"{number}.nii").write_bytes(nifti_bytes(hu + noise, np.eye(4)))
        (folder / f"{number}-mask.nii").write_bytes(nifti_bytes((hu > -800).astype(np.uint8), np.eye(4)))
        lines.append(
            f"n{number},secret{number},{number}.nii,{number}-mask.nii,25,25,25,{'5 4 4' if number % 2 else '1 2 2'}"
        )
    (folder / "cohort.csv").write_text("\n".join(lines))
    return folder / "cohort.csv"


def with_labels_swapped(cohort):
    """A copy of the table in which the small nodules are the malignant ones."""
    swapped = cohort.with_name("swapped.csv")
    swapped.write_text(cohort.read_text().replace("5 4 4", "x").replace("1 2 2", "5 4 4").replace(",x", ",1 2 2"))
    return swapped


def as_version_0_1_0(folder):
    """Takes out of a run's or a study's folder all that version 0.1.0 didn't write."""
    import torch

    for records in list(folder.rglob(".written")):
        shutil.rmtree(records)
    for path in folder.rglob("checkpoints/*.pt"):
        torch.save({key: part for key, part in torch.load(path).items() if key in ("recipe", "epoch", "parts")}, path)
    for path in folder.rglob("run.json"):
        notes = json.loads(path.read_text())
        path.write_text(json.dumps({key: notes[key] for key in ("format_version", "cohort_sha256", "models")}))


def visible_files(folder):
    """Each file's content, without the records and the locks."""
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in paths if ".written" not in path.parts and ".progress" not in path.parts}

"""A small cohort of drawn nodules, in which the large ones are malignant."""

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

"""monai-nodule beside its peers, in one run.

    python benchmarks/speed.py SERIES --lps=L,P,S

SERIES is a folder with one DICOM series, and the point is on a nodule. Its slices are doubled by
interpolation, to the 300 or so of a thin-slice chest CT.
"""

from __future__ import annotations

import argparse
import copy
import os
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from clicking import compare_clicks
from pydicom.uid import generate_uid
from radiomics.glcm import RadiomicsGLCM
from stock import StockPipeline
from timing import HEADER, compare

from monai_nodule import Point, Scorer, open_scan
from monai_nodule.rgd.radiomics import GLCM_BIN_HU, radiomics
from monai_nodule.scans.grid import Grid
from monai_nodule.scans.itk_formats import write_with_itk


def write_thin_series(source: Path, target: Path) -> None:
    slices = sorted(map(pydicom.dcmread, source.glob("*.dcm")), key=lambda image: float(image.ImagePositionPatient[2]))
    for below, above in list(pairwise(slices)):
        between = copy.deepcopy(below)
        between.SOPInstanceUID = generate_uid()
        between.ImagePositionPatient[2] = round((below.ImagePositionPatient[2] + above.ImagePositionPatient[2]) / 2, 4)
        between.PixelData = (
            ((below.pixel_array.astype(int) + above.pixel_array) // 2).astype(below.pixel_array.dtype).tobytes()
        )
        slices.append(between)
    target.mkdir()
    for number, image in enumerate(slices):
        image.save_as(target / f"{number}.dcm")


def peak_megabytes(command: list[str]) -> float:
    """Measured from a small parent, because a child starts out with its parent's peak."""
    code = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    code += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    return int(subprocess.check_output([sys.executable, "-c", code, *command])) / 1024


def compare_cold(series: Path, point: Point, rounds: int) -> None:
    position, peaks = list(map(str, point.position)), {}
    ours = [sys.executable, "-m", "monai_nodule", "score", str(series), f"--lps={','.join(position)}", "--device=cpu"]
    stock = [sys.executable, str(Path(__file__).with_name("stock.py")), str(series), *position]
    compare(
        "DICOM, from a cold start; stock MONAI",
        lambda: peaks.update(ours=peak_megabytes(ours)),
        lambda: peaks.update(stock=peak_megabytes(stock)),
        rounds,
        warm=False,
    )
    own, other = peaks["ours"], peaks["stock"]
    print(f"| Peak memory of that | {own:.0f} MB | {other:.0f} MB | {other / own:.1f}x |")


def compare_radiomics(series: Path, point: Point) -> None:
    cube = open_scan(series).sample(Grid.around(point.position, size=56, spacing=0.7))
    patch = np.ascontiguousarray(cube.T[24:32]).astype(np.int16)
    image, mask = sitk.GetImageFromArray(patch), sitk.GetImageFromArray(np.ones(patch.shape, np.uint8))

    def theirs() -> None:
        features = RadiomicsGLCM(image, mask, binWidth=GLCM_BIN_HU, distances=[1, 2, 3, 4])
        for name in ("JointEnergy", "JointEntropy", "Contrast", "Idm"):
            features.enableFeatureByName(name)
        features.execute()

    compare(
        "LBP, HOG and GLCM; pyradiomics' 52 matrices and the same four features",
        lambda: radiomics(patch, grouped=True),
        theirs,
        30,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", type=Path)
    parser.add_argument("--lps", required=True)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    point, rounds = Point(lps=map(float, arguments.lps.split(","))), arguments.rounds
    with tempfile.TemporaryDirectory() as name:
        series, nifti = Path(name, "series"), Path(name, "scan.nii.gz")
        write_thin_series(arguments.series, series)
        scan = open_scan(series)
        write_with_itk(nifti, scan.read((slice(None),) * 3).astype(np.int16), scan.geometry.affine)
        print(f"{' x '.join(map(str, scan.geometry.shape))} voxels, {os.cpu_count()} cores\n\n{HEADER}")
        scorer, stock = Scorer(device="cpu"), StockPipeline()
        for title, path in (("DICOM", series), (".nii.gz", nifti)):
            compare(
                f"{title}, a new scan in a warm process; stock MONAI",
                lambda path=path: scorer.score(open_scan(path), [point]),
                lambda path=path: stock.score(str(path), [point]),
                rounds,
            )
        compare_cold(series, point, rounds)
        compare_clicks(series, point, rounds)
        compare_radiomics(series, point)


if __name__ == "__main__":
    main()

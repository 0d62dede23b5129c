"""The stock MONAI way: load and resample the whole scan, then run the same networks in torch.

python benchmarks/stock.py SCAN L P S
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from monai.transforms import Compose, LoadImage, Orientation, Spacing

from monai_nodule import Point, Result, Scan, Scorer
from monai_nodule.scans.geometry import RAS_TO_LPS


class StockPipeline:
    def __init__(self) -> None:
        self.scorer = Scorer(device="torch-cpu")

    def score(self, path: str, points: list[Point]) -> Result:
        reader = None if path.endswith((".nii", ".nii.gz")) else "ITKReader"
        load = Compose([LoadImage(reader, ensure_channel_first=True), Orientation("LPS"), Spacing(1.0)])
        image: Any = load(path)
        scan = Scan.from_array(image.numpy()[0], affine_lps=RAS_TO_LPS @ np.asarray(image.affine))
        return self.scorer.score(scan, points)


if __name__ == "__main__":
    print(StockPipeline().score(sys.argv[1], [Point(lps=map(float, sys.argv[2:5]))]).nodules[0].score)

"""How far measurements are from the truth: on drawn nodules, and between two scans of an unchanged real one.

    python benchmarks/sizes.py COHORT.csv [--run RUN]

RUN is a folder of `train --model all`, whose fold models outline the nodules that they haven't seen. Without it,
the shipped network does.
"""

from __future__ import annotations

import argparse
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import ndimage

from monai_nodule import Point, Prior, Scan, Scorer
from monai_nodule.cohorts.labels import read_cases
from monai_nodule.evaluation.observing import starting_points
from monai_nodule.evaluation.scanners import SCANNERS, noisier
from monai_nodule.scans.thickening import thickened
from monai_nodule.training.run_folder import RunFolder

_PIXEL_MM, _FINE_MM, _BLUR_MM = 0.7, 0.25, 0.45


def drawn_ball(diameter: float, thickness: float, rng: np.random.Generator) -> tuple[Scan, np.ndarray]:
    """Soft tissue in lung, as a scanner would show it, and its centre. `diameter` is that of its half maximum."""
    spacing, centre = np.array([_PIXEL_MM, _PIXEL_MM, _FINE_MM]), 30 + rng.uniform(-1.25, 1.25, 3)
    x, y, z = np.ix_(*(np.arange(0, 60, step) - middle for step, middle in zip(spacing, centre, strict=True)))
    share = np.clip((diameter / 2 - np.sqrt(x * x + y * y + z * z)) / _PIXEL_MM + 0.5, 0, 1).astype(np.float32)
    fine = Scan.from_array(
        ndimage.gaussian_filter(-850 + 890 * share, _BLUR_MM / spacing), affine_lps=np.diag([*spacing, 1])
    )
    return noisier(thickened(fine, thickness), rng), centre


def print_bias() -> None:
    scorer, rng = Scorer("outline"), np.random.default_rng(0)
    print("| Ball | 1 mm slices | 2.5 mm slices |\n| --- | --- | --- |")
    for diameter in (4, 6, 8, 10, 15, 20, 30):
        cells = []
        for thickness in (1.0, 2.5):
            found = [
                scorer.score(scan, [Point(lps=centre)]).nodules[0]
                for scan, centre in (drawn_ball(diameter, thickness, rng) for _ in range(6))
            ]
            sizes = np.array([(own.mean_diameter_mm, own.volume_mm3) for own in found if own.mask]).reshape(-1, 2)
            width, volume = sizes.mean(axis=0)
            missed = f" ({len(found) - len(sizes)} of {len(found)} not outlined)" * (len(sizes) < len(found))
            cells.append(f"{width - diameter:+.1f} mm, {volume / (np.pi / 6 * diameter**3) - 1:+.0%}{missed}")
        print(f"| {diameter} mm | {' | '.join(cells)} |", flush=True)


def print_growth(cohort: Path, run: RunFolder | None, every: int) -> None:
    """The prior is today's scan from another scanner, with noise of its own and another click."""
    cases = read_cases(run.cohort if run else cohort)[::every]
    counts = {name: Counter[str]() for name in ("A softer kernel", "2.5 mm slices", "5 mm slices")}
    for fold in sorted({case.fold for case in cases}):
        scorer = Scorer("outline", bundles=run.of_fold(fold) if run else None)
        starts = starting_points([case for case in cases if case.fold == fold], ["click", "second_click"])
        for (*_, scan, mark, _), (*_, other, _) in zip(starts, starts, strict=True):
            rng = np.random.default_rng(zlib.crc32(mark.name.encode()))
            for scanner, count in counts.items():
                prior = Prior(noisier(SCANNERS[scanner](scan, rng), rng), [other.point], 365)
                (nodule,) = scorer.score(scan, [mark.point], prior=prior, frame_hints=False).nodules
                count[nodule.growth.trend if nodule.growth else "not measured"] += 1
    names = ("growing", "undecided", "no_measurable_growth", "smaller", "not measured")
    print(f"\n| Prior, of {len(cases)} unchanged nodules | {' | '.join(names)} |\n|{' --- |' * 6}")
    for scanner, count in counts.items():
        print(f"| {scanner} | {' | '.join(f'{count[name] / len(cases):.1%}' for name in names)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("--run", type=lambda path: RunFolder(Path(path)))
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth nodule")
    arguments = parser.parse_args()
    print_bias()
    print_growth(arguments.cohort, arguments.run, arguments.every)


if __name__ == "__main__":
    main()

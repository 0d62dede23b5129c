"""How often a click that misses is scored, and whether a mass is ever taken for a miss or a small nodule.

    python benchmarks/misses.py TABLE

TABLE is a cohort of whole scans that lists all of their nodules, with `diameter_mm`.
"""

from __future__ import annotations

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from monai_nodule import Point, Scan, Scorer, open_scan
from monai_nodule.arrays import Array, Bools, Floats
from monai_nodule.cohorts.table import read_rows
from monai_nodule.outline.clicks import Mass
from monai_nodule.scans.scan import Block

CLEARANCE_MM = 8  # between a click and the edge of a listed nodule
DIAMETERS_MM = (50, 60, 70, 80, 100)


def tissues(hu: Array) -> dict[str, Bools]:
    """Rough regions by threshold. The lung is the air that the body encloses, with its vessels."""
    body = ndimage.binary_fill_holes(ndimage.binary_opening(hu > -500, np.ones((3, 3, 1))), np.ones((3, 3, 1)))
    air = body & (ndimage.uniform_filter(hu, (3, 3, 1)) < -600)
    lung = ndimage.minimum_filter(ndimage.maximum_filter(air, (9, 9, 1)), (11, 11, 1))
    solid = body & ~lung & (hu > -200)
    deep = ndimage.minimum_filter(body, (61, 61, 1))
    return {
        "lung": lung & (hu < -700),
        "vessels": lung & (hu > -300),
        "heart, mediastinum, liver": solid & deep,
        "chest wall": solid & ~deep,
        "pleural surface": solid & ndimage.maximum_filter(lung, (7, 7, 1)),
    }


def clicks_on(scan: Scan, region: Bools, nodules: Floats, count: int, rng: np.random.Generator) -> Floats:
    places = scan.geometry.lps_from_voxel(rng.choice(np.argwhere(region), 3 * count) * [2, 2, 1])
    clear = np.linalg.norm(places[:, None] - nodules[:, :3], axis=2) > nodules[:, 3] / 2 + CLEARANCE_MM
    return places[clear.all(axis=1)][:count]


def with_mass(scan: Scan, mass: Mass, centre: Floats) -> Scan:
    def read(block: Block) -> Array:
        voxels = np.moveaxis(np.mgrid[block], 0, -1)
        return mass.drawn_into(scan.read(block), *np.moveaxis(scan.geometry.lps_from_voxel(voxels) - centre, -1, 0))

    return replace(scan, read=read)


def outcomes(
    scorer: Scorer, scan: Scan, nodules: Floats, count: int, rng: np.random.Generator
) -> Iterator[tuple[str, str]]:
    regions = tissues(scan.read((slice(None, None, 2), slice(None, None, 2), slice(None))))
    for name, region in regions.items():
        clicks = [Point(lps=lps) for lps in clicks_on(scan, region, nodules, count, rng)]
        for nodule in scorer.score(scan, clicks, frame_hints=False).nodules:
            yield name, nodule.status
    for diameter, centre in zip(DIAMETERS_MM * 2, clicks_on(scan, regions["lung"], nodules, 10, rng), strict=True):
        mass = Mass(diameter, rng)
        for name, depth in (("mass, middle", 100), ("mass, rim", 0), ("mass, rim", 1), ("mass, rim", 3)):
            click = centre + mass.point_at_depth(depth)
            if scan.contains(click):
                (nodule,) = scorer.score(with_mass(scan, mass, centre), [Point(lps=click)], frame_hints=False).nodules
                yield name, nodule.verdict or nodule.status


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--clicks", type=int, default=100, help="for each tissue and scan")
    parser.add_argument("--model", default="combined")
    parser.add_argument("--bundles")
    arguments = parser.parse_args()
    scorer, rng = Scorer(arguments.model, bundles=arguments.bundles), np.random.default_rng(0)
    by_scan, counts = defaultdict(list), defaultdict[str, Counter[str]](Counter)
    for mark, record in read_rows(arguments.table):
        by_scan[mark.path].append([record.number(column) for column in ("l", "p", "s", "diameter_mm")])
    for path, nodules in by_scan.items():
        for name, outcome in outcomes(scorer, open_scan(path), np.array(nodules), arguments.clicks, rng):
            counts[name][outcome] += 1
    print("| Click on | Clicks | Outcomes |\n| --- | --- | --- |")
    for name, count in counts.items():
        print(f"| {name} | {count.total()} | {', '.join(f'{n} `{outcome}`' for outcome, n in count.most_common())} |")


if __name__ == "__main__":
    main()

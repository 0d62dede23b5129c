"""From a click or a mask to an `Outline`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from monai_nodule.arrays import Floats, Network, Vector, sigmoid
from monai_nodule.linear import LinearModel
from monai_nodule.outline.bulk import ON_AIR, is_buried, is_plain_lung, touches_bulk
from monai_nodule.outline.gate import NETWORK_ALONE, signs
from monai_nodule.outline.measurements import box_of, centroid
from monai_nodule.outline.outline import NotOutlinedError, Outline
from monai_nodule.outline.traits import traits_from_logits
from monai_nodule.scans.grid import Grid
from monai_nodule.scans.masks import is_flat, open_mask, shares_on
from monai_nodule.scans.scan import Scan

_SMALLEST_MM3 = 30  # below the outline of a 3 mm nodule, the smallest that the models know
_REACH_MM = 3.0  # how far outside its outline a click still means a nodule,
_REACH_SHARE = 0.1  # plus this share of the nodule's width: large nodules have vaguer edges
_NO_NODULE = (
    "No nodule could be outlined at this point. That excludes nothing. "
    "Click in the middle of the nodule, or supply a mask."
)
_TOO_LARGE = (
    "The point lies in or on solid tissue too wide to outline as a nodule: a mass, or an organ such as the liver, "
    "heart or chest wall. A mass needs an expert's review, whatever a score would say."
)


@dataclass(frozen=True)
class _Look:
    """The network's answer for one cube."""

    logits: Floats
    presence: float
    traits: Floats

    def mean_with(self, other: _Look) -> _Look:
        return _Look(
            (self.logits + other.logits) / 2, (self.presence + other.presence) / 2, (self.traits + other.traits) / 2
        )


@dataclass(frozen=True)
class Candidate:
    """An outline at a click that has yet to pass the gate."""

    outline: Outline
    signs: dict[str, float]


@dataclass(frozen=True)
class Outliner:
    """Runs the outline network on cubes of `size` voxels, `spacing` mm apart."""

    network: Network
    size: int
    spacing: float
    gate: LinearModel = NETWORK_ALONE
    max_passes: int = 4

    def at_click(self, scan: Scan, click: Vector) -> Outline:
        """Return the outline of the nodule at an LPS position, or raise `NotOutlinedError` with the reason."""
        found = self.candidate(scan, click)
        if found is None or self.gate(self.gate.row(found.signs))[0].item() < 0:
            if touches_bulk(scan, click):
                raise NotOutlinedError("too_large", _TOO_LARGE)
            raise NotOutlinedError("no_nodule", _NO_NODULE)
        if _fills_cube(found.outline.shares) or is_buried(found.outline.hu, found.outline.shares >= 0.5):
            raise NotOutlinedError("too_large", _TOO_LARGE)
        return found.outline

    def candidate(self, scan: Scan, click: Vector) -> Candidate | None:
        """Outlines, re-centres and outlines again until the cube stays put; None if no outline reaches the click.

        A click at the rim of a large nodule doesn't see all of it, and every click in one nodule ends in
        the same cube or its neighbour.
        """
        grid, seen = self._grid(click), set()
        while True:
            hu = scan.sample(grid)
            look = self._look(hu)
            seen.add(grid)
            shares = _piece_at(look.logits, grid, click)
            following = grid if shares is None else self._grid(grid.lps_from_voxel(centroid(shares)))
            if following in seen or len(seen) >= self.max_passes:
                break
            grid = following

        other = self._look_in_mirror(hu)
        both = look.mean_with(other)
        shares = _piece_at(both.logits, grid, click)
        if shares is None or shares.sum() * self.spacing**3 < _SMALLEST_MM3 or not _reaches(shares, grid, click):
            return None
        outline = Outline(grid, hu, shares, traits_from_logits(both.traits), "click")
        return Candidate(outline, signs(hu, shares, both.presence, (look.logits, other.logits), self.spacing))

    def of_mask(self, scan: Scan, path: Path, near: Vector | None) -> Outline:
        """The user's own outline; the network adds only the traits."""
        mask, positions = open_mask(path, near=near)
        if is_flat(mask):
            raise NotOutlinedError(
                "unreadable", f"The mask {path} is flat or a single voxel. Outline all of the nodule, or click on it."
            )
        if not scan.contains(positions.mean(axis=0)):
            extent = scan.geometry.describe_extent()
            raise NotOutlinedError("outside_scan", f"The mask lies outside the scan, which spans {extent} in LPS.")
        grid = self._grid(positions.mean(axis=0))
        voxels = grid.voxel_from_lps(positions)
        if voxels.min() < -0.5 or voxels.max() > self.size - 0.5:
            grid = self._grid((positions.min(axis=0) + positions.max(axis=0)) / 2)
        if np.ptp(positions, axis=0).max() > (self.size - 2) * self.spacing:
            raise NotOutlinedError(
                "too_large",
                f"The mask is {np.ptp(positions, axis=0).max():.0f} mm wide, too wide to score as a nodule. "
                "A mass needs an expert's review, whatever a score would say.",
            )
        hu, shares = scan.sample(grid), shares_on(mask, grid)
        if shares.max() < 0.5:
            raise NotOutlinedError("unreadable", f"The mask {path} is too small to show at {self.spacing:g} mm.")
        if is_plain_lung(hu, shares >= 0.5):
            raise NotOutlinedError("no_nodule", f"The mask {path} {ON_AIR}")
        traits = traits_from_logits(self._look(hu).mean_with(self._look_in_mirror(hu)).traits)
        return Outline(grid, hu, shares, traits, "mask", mask.warnings)

    def _grid(self, centre: ArrayLike) -> Grid:
        return Grid.around(centre, size=self.size, spacing=self.spacing)

    def _look(self, hu: Floats) -> _Look:
        logits, presence, traits = self.network(hu[None, None])
        return _Look(logits[0, 0], float(presence[0, 0]), traits[0])

    def _look_in_mirror(self, hu: Floats) -> _Look:
        """The answer for the mirrored cube, mirrored back. The mean of the two has less of the network's noise."""
        look = self._look(np.flip(hu))
        return replace(look, logits=np.flip(look.logits))


def _piece_at(logits: Floats, grid: Grid, click: Vector) -> Floats | None:
    """The shares of the connected piece that is nearest to the click, with its soft edge."""
    inside = logits >= 0
    if not inside.any():
        return None
    box = box_of(inside, 1)
    pieces, _ = ndimage.label(inside[box], np.ones((3, 3, 3)))
    voxels = np.argwhere(pieces)
    names = pieces[tuple(voxels.T)]
    sizes = np.bincount(names)
    distances = np.linalg.norm(voxels + [part.start for part in box] - grid.voxel_from_lps(click), axis=1)
    # A speck beside a nodule is not a neighbour.
    distances[sizes[names] < min(8, sizes.max())] = np.inf
    piece = pieces == names[distances.argmin()]
    shares = np.zeros_like(logits)
    shares[box] = sigmoid(logits[box]) * (piece | (ndimage.maximum_filter(piece, 3) & (pieces == 0)))
    return shares


def _reaches(shares: Floats, grid: Grid, click: Vector) -> bool:
    positions = grid.lps_from_voxel(np.argwhere(shares >= 0.5))
    reach = _REACH_MM + _REACH_SHARE * np.ptp(positions, axis=0).max()
    return bool(np.linalg.norm(positions - click, axis=1).min() <= reach)


def _fills_cube(shares: Floats) -> bool:
    """Whether the outline comes up to the outermost voxels that the network decides on."""
    inside = shares >= 0.5
    return bool(inside.sum() - inside[2:-2, 2:-2, 2:-2].sum() > 0.01 * inside.sum())

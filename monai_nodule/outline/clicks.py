"""Training clicks: on a nodule, beside it, on everything that is not one, and on synthetic masses."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from monai_nodule.arrays import Array, Bools, Floats, Ints, sigmoid
from monai_nodule.outline.traits import trait_targets
from monai_nodule.sampling import views
from monai_nodule.sampling.example import Example

_AIR = -1024.0
_NEAR_MM = 2  # a click this close to a nodule means it
_FAR_MM = 4  # and one further than this misses
_KEPT = 400  # places remembered of each kind, in each cube
_MISS_PROBABILITIES = {"vessel": 0.3, "blob": 0.3, "wall": 0.15, "solid": 0.1, "any": 0.15}


@dataclass(frozen=True)
class Places:
    """Voxel indices `(N, 3)` of an example, by what a click there would be on."""

    inside: Ints
    beside: Ints
    misses: dict[str, Ints]


def free_of_nodules(example: Example) -> Bools:
    """Where a click is a miss, and not at the cube's very edge."""
    near_a_nodule = ndimage.maximum_filter(example.mask | example.others, 2 * round(_FAR_MM / example.spacing) + 1)
    return ~near_a_nodule & np.pad(np.ones(np.subtract(example.hu.shape, 8), bool), 4)


def find_places(example: Example) -> Places:
    """Sort an example's voxels into those in its nodule, those beside it, and each kind of miss."""
    hu, free = np.minimum(example.hu, 100).astype(np.float32), free_of_nodules(example)
    fine, broad = ndimage.uniform_filter(hu, 3), ndimage.uniform_filter(hu, 11)
    contrast = fine - broad
    kinds = {
        "vessel": (hu > -400) & (broad < -450),
        "blob": (contrast > 250) & (contrast == ndimage.maximum_filter(contrast, 3)),
        "wall": (hu > -400) & (broad >= -450) & (broad < -150),
        "solid": broad >= -150,
        "any": free,
    }
    rng = np.random.default_rng(0)
    misses = {kind: np.argwhere(where & free) for kind, where in kinds.items()}
    beside = (
        ndimage.binary_dilation(example.mask, iterations=round(_NEAR_MM / example.spacing))
        & ~example.mask
        & ~example.others
    )
    return Places(
        inside=np.argwhere(example.mask),
        beside=np.argwhere(beside),
        misses={kind: found[rng.permutation(len(found))[:_KEPT]] for kind, found in misses.items() if len(found)},
    )


def draw_hit(
    example: Example, places: Places, rng: np.random.Generator, *, twin: bool = False
) -> list[dict[str, Array]]:
    """A view from the nodule's centre (as in scoring's last pass), from within it, or from just outside.

    With `twin`, an augmented pair: the same view from another scanner follows.
    """
    draw = rng.random()
    if draw < 0.6:
        click = places.inside.mean(axis=0) + rng.normal(0, 0.5, 3)
    else:
        click = _pick(places.inside if draw < 0.88 or not len(places.beside) else places.beside, rng)
    hu, mask = _view([example.hu, example.mask], click, rng)
    scanned = [views.rescanned(hu, rng, harsh=harsh) for harsh in (False, True)[: 1 + twin]]
    return _samples(scanned, mask.round(), example, rng, present=True)


def draw_miss(example: Example, places: Places, rng: np.random.Generator, *, harsh: bool = False) -> dict[str, Array]:
    """A view from a place that holds no nodule, or from a mass too large to outline."""
    if places.misses and rng.random() < 0.88:
        weights = np.array([_MISS_PROBABILITIES[kind] for kind in places.misses])
        kind = list(places.misses)[rng.choice(len(weights), p=weights / weights.sum())]
        (hu,) = _view([example.hu], _pick(places.misses[kind], rng), rng)
    else:
        size = len(example.hu)
        (hu,) = _view([example.hu], rng.uniform(0.2, 0.8, 3) * size, rng)
        mass = Mass(rng.uniform(1.05, 2.0) * size * example.spacing, rng)
        click = mass.point_at_depth(rng.uniform(-2, 4) if rng.random() < 0.6 else rng.uniform(4, 25))
        steps = (np.arange(size) - (size - 1) / 2) * example.spacing
        hu = mass.drawn_into(hu, *np.ix_(*(steps + click[:, None]).astype(np.float32)))
    return _samples([views.rescanned(hu, rng, harsh=harsh)], np.zeros_like(hu), example, rng, present=False)[0]


def _pick(places: Ints, rng: np.random.Generator) -> Floats:
    click: Floats = places[rng.integers(len(places))] + rng.uniform(-0.5, 0.5, 3)
    return click


def _view(volumes: list[Array], click: Floats, rng: np.random.Generator) -> list[Floats]:
    size = len(volumes[0])
    if rng.random() < 0.55:
        return views.moved(volumes, click, size)
    zoom = np.exp(rng.uniform(-0.15, 0.3) + rng.normal(0, 0.05, 3))
    return views.warped(volumes, click, size, views.random_turn(rng, tilt_degrees=15) / zoom)


def _samples(
    scanned: list[Floats], mask: Floats, example: Example, rng: np.random.Generator, *, present: bool
) -> list[dict[str, Array]]:
    # A scan may end anywhere beside a click. Hits and misses lose their sides alike, so that this says nothing.
    if rng.random() < 0.3:
        for axis in np.flatnonzero(rng.random(3) < 0.6):
            cut = (slice(None),) * axis + (slice(0, int(len(mask) * 0.45 * rng.random() ** 1.5)),)
            for hu in [] if mask[cut].any() else scanned:
                hu[cut] = _AIR
    mask, *scanned = views.flipped([mask, *scanned], rng)
    targets = {"mask": mask[None], "present": np.array([present], np.float32), "traits": trait_targets(example.ratings)}
    return [{"image": hu[None], **targets} for hu in scanned]


class Mass:
    """A lobulated, mottled lump of soft tissue around the origin, now and then with a cavity."""

    def __init__(self, diameter: float, rng: np.random.Generator) -> None:
        self._rng = rng
        stretch = rng.uniform(0.75, 1.0, 3)
        self._radii = (diameter / 2 * stretch / stretch.max()).astype(np.float32)
        wavelengths = np.array([45.0, 30.0, 22.0, 15.0, 9.0, 6.0])
        directions = rng.normal(size=(len(wavelengths), 3))
        self._waves = 2 * np.pi * directions / (np.linalg.norm(directions, axis=1) * wavelengths)[:, None]
        self._heights = wavelengths * rng.uniform(0, 0.09)
        self._phases = rng.uniform(0, 2 * np.pi, len(wavelengths))

    def depth(self, x: Floats, y: Floats, z: Floats) -> Floats:
        """About how far below the surface a place lies, in mm; the coordinates broadcast."""
        a, b, c = self._radii
        depth: Floats = (1 - np.sqrt((x / a) ** 2 + (y / b) ** 2 + (z / c) ** 2)) * self._radii.mean()
        for (u, v, w), height, phase in zip(
            self._waves.tolist(), self._heights.tolist(), self._phases.tolist(), strict=True
        ):
            depth += height * np.sin(u * x + v * y + (w * z + phase))
        return depth

    def point_at_depth(self, depth: float) -> Floats:
        """The outermost place of that depth in a random direction, or else the middle."""
        direction = self._rng.normal(size=3)
        ray = np.arange(2 * self._radii.max(), -0.25, -0.25)[:, None] * direction / np.linalg.norm(direction)
        deep = np.flatnonzero(self.depth(*ray.T) >= depth)
        point: Floats = ray[deep[0] if len(deep) else -1]
        return point

    def drawn_into(self, hu: Floats, x: Floats, y: Floats, z: Floats) -> Floats:
        """`hu`, whose voxels lie at the given coordinates, with the mass in it."""
        rng, depth = self._rng, self.depth(x, y, z)
        fraction = sigmoid(depth / rng.uniform(0.2, 1.0))
        if rng.random() < 0.15:
            fraction *= sigmoid(rng.uniform(7, 20) - depth)
        noise = rng.standard_normal(hu.shape, dtype=np.float32) * rng.uniform(0, 40)
        tissue = rng.uniform(0, 70) + noise
        return (hu + fraction * (tissue - hu)).astype(np.float32)

"""Synthetic masses, for the sizes that no training cube holds."""

from __future__ import annotations

import numpy as np

from monai_nodule.arrays import Floats, sigmoid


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
        share = sigmoid(depth / rng.uniform(0.2, 1.0))
        if rng.random() < 0.15:
            share *= sigmoid(rng.uniform(7, 20) - depth)
        noise = rng.standard_normal(hu.shape, dtype=np.float32) * rng.uniform(0, 40)
        tissue = rng.uniform(0, 70) + noise
        return (hu + share * (tissue - hu)).astype(np.float32)

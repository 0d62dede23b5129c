"""MONAI transforms: thin wrappers of the NumPy functions that scoring calls too.

Each takes a dictionary with an `Example` under "example".
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from monai.transforms.transform import Randomizable, Transform

from monai_nodule.arrays import Array
from monai_nodule.mcn.patches import McnPatches
from monai_nodule.mcn.sampling import draw_patches
from monai_nodule.outline.clicks import draw_hit, draw_miss, find_places
from monai_nodule.outline.measurements import soft_box
from monai_nodule.outline.traits import ATTRIBUTES, trait_targets
from monai_nodule.rgd.patches import RgdInputs
from monai_nodule.rgd.sampling import draw_images, draw_radiomics
from monai_nodule.sampling import views
from monai_nodule.sampling.example import Example
from monai_nodule.sampling.slabs import AXIAL, WINDOW_HU

Item = dict[str, Any]


class RandomTransform(Randomizable, Transform):
    """Draws from a NumPy generator that follows MONAI's random state."""

    def generator(self) -> np.random.Generator:
        """Return a new generator, seeded from MONAI's random state."""
        return np.random.default_rng(self.R.randint(2**31))

    def randomize(self, data: Any) -> None:
        """Nothing is drawn ahead of the call."""


class FindPlacesd(Transform):
    """Adds "places", where clicks of each kind can fall. It isn't random, so a `CacheDataset` keeps it."""

    def __call__(self, data: Item) -> Item:
        """Return the item with "places"."""
        return {**data, "places": find_places(data["example"])}


class RandClicksd(RandomTransform):
    """Gives a click on the example's nodule and, with probability `misses`, one that misses.

    An example without a nodule always gives a miss. With `twins`, each hit comes from two scanners.
    """

    def __init__(self, misses: float = 0.5, twins: bool = False) -> None:
        self.misses, self.twins = misses, twins

    def __call__(self, data: Item) -> list[dict[str, Array]]:
        """Return one to three samples, each with "image", "mask", "present" and "traits"."""
        rng, example, places = self.generator(), data["example"], data["places"]
        samples = draw_hit(example, places, rng, twin=self.twins) if len(places.inside) else []
        if not samples or rng.random() < self.misses:
            samples.append(draw_miss(example, places, rng, harsh=self.twins and rng.random() < 0.5))
        return samples


class CentreClickd(Transform):
    """Gives the click at the nodule's centre."""

    def __call__(self, data: Item) -> dict[str, Array]:
        """Return "image" and "mask", each `(1, S, S, S)`, with "present" and "traits"."""
        example = data["example"]
        hu, mask = views.moved([example.hu, example.mask], np.argwhere(example.mask).mean(axis=0), len(example.hu))
        present = np.ones(1, np.float32)
        return {"image": hu[None], "mask": mask[None], "present": present, "traits": trait_targets(example.ratings)}


class FindVoxelsd(Transform):
    """Adds "voxels", the indices of the nodule's mask."""

    def __call__(self, data: Item) -> Item:
        """Return the item with "voxels", `(N, 3)`."""
        return {**data, "voxels": np.argwhere(data["example"].mask)}


class NoduleCubed(Transform):
    """Gives what a scoring bundle's `OutlineNoduled` gives, for training, so that any transform can follow.

    That is "image" in HU and "mask", each `(1, S, S, S)` along L, P and S, and "label", from 0 to 1.
    """

    def __call__(self, data: Item) -> dict[str, Array]:
        """Return "image", "mask" and "label"."""
        example = data["example"]
        image, mask = (volume[None].astype(np.float32) for volume in (example.hu, example.mask))
        return {"image": image, "mask": mask, "label": np.array(example.target, np.float32)}


class McnPatchesd(Transform):
    """Gives 3D-MCN's axial patches on the mask's box."""

    def __init__(self, size: int, spacing: float, window: Sequence[float] = WINDOW_HU) -> None:
        self.patches = McnPatches(size, spacing=spacing, window=window)

    def __call__(self, data: Item) -> dict[str, Array]:
        """Return "image", `(scales, 3, size, size)`, and "label"."""
        example = data["example"]
        (image,) = self.patches(example.hu.astype(np.float32), soft_box(example.mask.astype(np.float32)))
        return {"image": image, "label": np.array(example.target, np.float32)}


class RandMcnPatchesd(RandomTransform):
    """Gives random views of 3D-MCN's patches, on a box jittered as the outline network's would be."""

    def __init__(self, size: int, spacing: float, augmented: bool, window: Sequence[float] = WINDOW_HU) -> None:
        self.patches = McnPatches(size, spacing=spacing, window=window)
        self.augmented = augmented

    def __call__(self, data: Item) -> list[dict[str, Array]]:
        """Return one sample or, if augmented, a pair, each with "image" and "label"."""
        example = data["example"]
        images = draw_patches(example, data["voxels"], self.patches, self.generator(), augmented=self.augmented)
        return [{"image": image, "label": np.array(example.target, np.float32)} for image in images]


class RgdInputsd(Transform):
    """Gives RGD's axial patch and its radiomics, at the mask's centre. `settings` are the bundle's."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.inputs = RgdInputs.of(settings | {"planes": [AXIAL]})

    def __call__(self, data: Item) -> dict[str, Array]:
        """Return "image", `(channels, 8, size, size)`, with "radiomics", "label" and "attributes"."""
        (image,), (radiomics,) = self.inputs(data["example"].hu, data["example"].mask.astype(np.float32))
        return {"image": image, "radiomics": radiomics, **_targets(data["example"])}


class RandRgdInputsd(RandomTransform):
    """Gives random views of RGD's patch and, if asked, random radiomics to go with them."""

    def __init__(self, settings: dict[str, Any], augmented: bool, radiomics: bool) -> None:
        self.inputs = RgdInputs.of(settings)
        self.augmented, self.radiomics = augmented, radiomics

    def __call__(self, data: Item) -> list[dict[str, Array]]:
        """Return one sample or, if augmented, a pair, each with "image", "label" and "attributes"."""
        rng, example, centre = self.generator(), data["example"], data["voxels"].mean(axis=0)
        images = draw_images(example, centre, self.inputs, rng, augmented=self.augmented)
        samples = [{"image": image, **_targets(example)} for image in images]
        for twin, sample in enumerate(samples if self.radiomics else []):
            sample["radiomics"] = draw_radiomics(example, centre, self.inputs, rng, harsh=twin > 0)
        return samples


def _targets(example: Example) -> dict[str, Array]:
    return {
        "label": np.array(example.target, np.float32),
        "attributes": trait_targets(example.ratings)[: len(ATTRIBUTES)],
    }

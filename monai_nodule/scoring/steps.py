"""The steps of the bundles' preprocessing and postprocessing, in NumPy.

`monai_nodule.transforms` makes a MONAI `MapTransform` of each, under its name with a "d". A config that names only
those runs here, without the seconds that importing MONAI takes. Arrays are channel-first, along L, P and S.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from monai_nodule.arrays import Network, sigmoid
from monai_nodule.errors import InputError
from monai_nodule.linear import LinearModel
from monai_nodule.mcn.patches import MARGINS_PX, SLICES, McnPatches, slabs_through
from monai_nodule.outline.descriptors import describe
from monai_nodule.outline.gate import NETWORK_ALONE
from monai_nodule.outline.measurements import centroid, soft_box
from monai_nodule.outline.outline import Outline
from monai_nodule.outline.outliner import Outliner
from monai_nodule.points.point import Frame, Point
from monai_nodule.rgd.patches import RgdInputs
from monai_nodule.sampling.slabs import AXIAL, Plane, windowed
from monai_nodule.scans.grid import Grid
from monai_nodule.scans.opening import open_scan
from monai_nodule.scans.scan import Scan
from monai_nodule.scoring.bundles import GATE, PREFIX, Bundle, find_bundle
from monai_nodule.scoring.calibration import Calibration
from monai_nodule.scoring.mark import Mark

if TYPE_CHECKING:
    from monai_nodule.scoring.models import Models

Data = dict[str, Any]


@dataclass(eq=False)
class Step:
    """Changes the entries of a dictionary that `keys` names, as a `MapTransform` does."""

    keys: Any
    _: KW_ONLY
    allow_missing_keys: bool = False

    def __post_init__(self) -> None:
        self.keys = (self.keys,) if isinstance(self.keys, str) else tuple(self.keys)

    def apply(self, data: Data) -> Data:
        """Return a new dictionary; `data` and its arrays stay as they are."""
        changes: Data = {}
        for key in self._present(data):
            changes |= self.transform(key, data)
        return data | changes

    def transform(self, key: str, data: Data) -> Data:
        """Return the new entries for one key."""
        raise NotImplementedError

    def _present(self, data: Data) -> Iterator[str]:
        return (key for key in self.keys if key in data or not self.allow_missing_keys)


@dataclass(eq=False, kw_only=True)
class AtPoint(Step):
    """A step on a scan, given as a path or a `Scan`, and the position under `point_key`, given in `frame`."""

    point_key: str = "point"
    frame: Frame = "lps"

    def _scan_and_point(self, key: str, data: Data) -> tuple[Scan, Point]:
        scan, point = data[key], data[self.point_key]
        if not isinstance(scan, Scan | str | PathLike):
            raise InputError(f"{key!r} must be a path, a Scan or a MetaTensor; a bare array has no place in a patient.")
        return (
            scan if isinstance(scan, Scan) else open_scan(scan),
            point if isinstance(point, Point) else Point.in_frame(self.frame, point),
        )


@dataclass(eq=False, kw_only=True)
class CropAroundPoint(AtPoint):
    """Cut the cube `(1, size, size, size)` in HU around the point, with voxels `spacing` mm apart.

    It does nothing to a cube that has its "affine_lps", which it adds.
    """

    size: int = 50
    spacing: float = 1.0

    def transform(self, key: str, data: Data) -> Data:
        """Return the cube and its affine."""
        if "affine_lps" in data:
            return {}
        scan, point = self._scan_and_point(key, data)
        grid = Grid.around(point.lps_in(scan.geometry), size=self.size, spacing=self.spacing)
        return {key: scan.sample(grid)[None], "affine_lps": grid.affine}


@dataclass(eq=False, kw_only=True)
class WithBundle(Step):
    """A step that runs another bundle: the one that the bundle at `bundle_root` finds, or else the shipped one."""

    bundle: str
    bundle_root: str | None = None

    @property
    def model(self) -> str:
        """The other bundle's model."""
        return self.bundle.removeprefix(PREFIX)

    def __getstate__(self) -> Data:
        """Each process opens the networks for itself."""
        return {name: value for name, value in vars(self).items() if name != "_opened"}

    def _models(self, data: Data) -> Models:
        """The `Scorer` hands over those that it has open."""
        models: Models = data.get("models") or self._opened
        if self.model not in models.bundles:
            raise InputError(f"A config runs {self.bundle}, which its metadata doesn't list under 'requires'.")
        return models

    @cached_property
    def _opened(self) -> Models:
        from monai_nodule.scoring.models import Models

        bundles = (
            Bundle.read(Path(self.bundle_root)) if self.bundle_root else find_bundle(self.model)
        ).with_dependencies()
        needed = {self.model, *bundles[self.model].requires} if self.model in bundles else {"outline"}
        return Models({model: bundles[model] for model in needed}, "cpu")


@dataclass(eq=False, kw_only=True)
class OutlineNodule(AtPoint, WithBundle):
    """Outline the nodule at the point, and cut the cube `(1, 50, 50, 50)` in HU at the outline's centre.

    It adds "mask" (each voxel's probability of being nodule), "affine_lps" and the predicted "attributes". It does
    nothing where those are there already, and raises `NotOutlinedError` where there is no nodule.
    """

    bundle: str = f"{PREFIX}outline"

    def transform(self, key: str, data: Data) -> Data:
        """Return the entries of `outline_data`."""
        if {"mask", "affine_lps", "attributes"} <= data.keys():
            return {}
        scan, point = self._scan_and_point(key, data)
        mark = Mark(name=point.name, image=scan.source, path=Path(scan.source), point=point)
        return outline_data(self._models(data).finder.find(scan, mark), key)


def outline_data(outline: Outline, key: str = "image") -> Data:
    """Return an outline as the entries that `OutlineNodule` gives."""
    cube = {key: outline.hu[None], "mask": outline.shares[None]}
    return cube | {"affine_lps": outline.grid.affine, "attributes": outline.traits}


@dataclass(eq=False, kw_only=True)
class WindowHU(Step):
    """Clip to the `window` of two HU values, and map that to 0 to `scale`. With `name`, the result goes there."""

    window: Sequence[float]
    scale: float = 1.0
    name: str | None = None

    def transform(self, key: str, data: Data) -> Data:
        """Return the windowed values."""
        return {self.name or key: windowed(data[key], self.window) * np.float32(self.scale)}


@dataclass(eq=False, kw_only=True)
class CutSlabs(Step):
    """From the cube to `(views, slices, S, S)`: slices 1 mm apart through the mask's middle, across each of `planes`.

    It adds "box" `(views, 2, 2)`, the mask's bounding box in each view, in voxels.
    """

    slices: int = SLICES
    planes: Sequence[int] = (AXIAL,)
    spacing: float = 1.0

    def transform(self, key: str, data: Data) -> Data:
        """Return the slabs and their boxes."""
        slabs, boxes = slabs_through(data[key][0], soft_box(data["mask"][0]), self.planes, self.slices, self.spacing)
        return {key: slabs, "box": boxes}


@dataclass(eq=False, kw_only=True)
class CutMcnPatches(Step):
    """From windowed slabs to 3D-MCN's input `(views, scales, slices, size, size)`.

    Each scale keeps the "box" and one of `margins`, in pixels of 0.7 mm, and is zero around that.
    """

    size: int
    margins: Sequence[int] = MARGINS_PX
    spacing: float = 1.0

    def transform(self, key: str, data: Data) -> Data:
        """Return the patches."""
        patches = McnPatches(self.size, spacing=self.spacing, margins=tuple(self.margins))
        return {key: np.stack([patches.at_scales(*view) for view in zip(data[key], data["box"], strict=True)])}


@dataclass(eq=False, kw_only=True)
class AddMirroredViews(Step):
    """Follow the views `(views, channels, D, H, W)`, or a single image, by their mirror images."""

    enabled: bool = True

    def transform(self, key: str, data: Data) -> Data:
        """Return twice as many views, if `enabled`."""
        views = data[key] if data[key].ndim == 5 else data[key][None]
        return {key: np.concatenate([views, np.flip(views, (2, 3, 4))]) if self.enabled else views}


@dataclass(eq=False, kw_only=True)
class RgdRadiomics(Step):
    """Add RGD's LBP, HOG and GLCM features `(R,)` of the axial patch at the mask's centre, under `name`."""

    name: str = "radiomics"
    grouped_lbp: bool = False
    spacing: float = 1.0

    def transform(self, key: str, data: Data) -> Data:
        """Return the features."""
        inputs = RgdInputs(grouped=self.grouped_lbp, spacing=self.spacing)
        return {self.name: inputs.radiomics(*inputs.slab(data[key][0], centroid(data["mask"][0]), Plane()))}


@dataclass(eq=False, kw_only=True)
class CutRgdPatches(Step):
    """From the cube to `(views, 1, 8, size, size)`: `extent` pixels of 0.7 mm at the mask's centre, in each plane."""

    size: int
    extent: int
    planes: Sequence[int] = (AXIAL,)
    spacing: float = 1.0

    def transform(self, key: str, data: Data) -> Data:
        """Return the patches."""
        inputs, centre = RgdInputs(self.size, self.extent, spacing=self.spacing), centroid(data["mask"][0])
        patches = [inputs.patch(*inputs.slab(data[key][0], centre, Plane(axis))) for axis in self.planes]
        return {key: np.stack(patches, dtype=np.float32)[:, None]}


@dataclass(eq=False, kw_only=True)
class ConcatChannels(Step):
    """Join the first `channels` of `keys`, each `(..., 1, D, H, W)`, as the channels of `name`."""

    name: str
    channels: int | None = None

    def apply(self, data: Data) -> Data:
        """Return the data with the joined array."""
        return data | {self.name: np.concatenate([data[key] for key in self._present(data)][: self.channels], axis=-4)}


@dataclass(eq=False, kw_only=True)
class RunBundle(WithBundle):
    """Run another scoring bundle's own config on the outlined cube, and add its logit under its model's name."""

    def transform(self, key: str, data: Data) -> Data:
        """Return the logit."""
        shared = {name: data[name] for name in ("mask", "affine_lps", "attributes", "predictions") if name in data}
        return {self.model: self._models(data).run(self.model, shared | {"image": data[key]}).logit}


@dataclass(eq=False, kw_only=True)
class DescribeNodule(Step):
    """Add the outlined cube's size, shape, density, surroundings and attributes, each as a number under its name."""

    def transform(self, key: str, data: Data) -> Data:
        """Return the numbers."""
        hu, mask, outline = data[key][0], data["mask"][0], data.get("outline")
        # An outline that has been measured already isn't measured again.
        if not (outline and np.array_equal(outline.hu, hu) and np.array_equal(outline.shares, mask)):
            affine = data["affine_lps"]
            outline = Outline(Grid(tuple(affine[:3, 3]), len(hu), affine[0, 0]), hu, mask, data["attributes"], "click")
        elif outline.traits != data["attributes"]:
            outline = replace(outline, traits=data["attributes"])
        return dict(describe(outline))


@dataclass(eq=False, kw_only=True)
class StackValues(Step):
    """Gather the numbers under `keys` into one vector `(len(keys),)`, under `name`."""

    name: str

    def apply(self, data: Data) -> Data:
        """Return the data with the vector."""
        return data | {self.name: np.array([data[key] for key in self._present(data)], np.float32)}


@dataclass(eq=False, kw_only=True)
class MeanOverViews(Step):
    """Average the network's logits `(views, 1)` to `(1,)`."""

    def transform(self, key: str, data: Data) -> Data:
        """Return the mean."""
        return {key: data[key].mean(axis=0)}


@dataclass(eq=False, kw_only=True)
class Calibrate(Step):
    """From a logit to a probability, by the Platt scaling of the bundle at `bundle_root`. It keeps the "logit"."""

    bundle_root: str

    @cached_property
    def calibration(self) -> Calibration:
        """The bundle's; without one, the plain sigmoid."""
        return Bundle.read(Path(self.bundle_root)).calibration or Calibration()

    def transform(self, key: str, data: Data) -> Data:
        """Return the probability and the logit."""
        logit = np.asarray(data[key], float)
        return {key: sigmoid(self.calibration.slope * logit + self.calibration.intercept), "logit": logit}


@dataclass(eq=False)
class Recentring:
    """The outline bundle's inferer: outlines, moves the cube to the outline's centre, and outlines again.

    Args:
        bundle_root: holds `models/gate.json`, the classifier that rejects vessels and specks.
        max_passes: how often the network is run before the cube is taken as it lies.
    """

    bundle_root: str
    max_passes: int = 4

    def outliner(self, network: Network, crop: CropAroundPoint) -> Outliner:
        """Return the loop around a network that takes the cubes of `crop`."""
        path = Path(self.bundle_root) / GATE
        gate = LinearModel.read(path) if path.exists() else NETWORK_ALONE
        return Outliner(network, crop.size, crop.spacing, gate, self.max_passes)


BY_TARGET: dict[str, type] = {
    f"monai_nodule.transforms.{name}": step
    for name, step in {
        "AddMirroredViewsd": AddMirroredViews,
        "Calibrated": Calibrate,
        "ConcatChannelsd": ConcatChannels,
        "CropAroundPointd": CropAroundPoint,
        "CutSlabsd": CutSlabs,
        "DescribeNoduled": DescribeNodule,
        "McnPatchesd": CutMcnPatches,
        "MeanOverViewsd": MeanOverViews,
        "OutlineNoduled": OutlineNodule,
        "RecentringInferer": Recentring,
        "RgdPatchesd": CutRgdPatches,
        "RgdRadiomicsd": RgdRadiomics,
        "RunBundled": RunBundle,
        "StackValuesd": StackValues,
        "WindowHUd": WindowHU,
    }.items()
}

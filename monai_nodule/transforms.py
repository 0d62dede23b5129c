"""The MONAI transforms that the bundles' inference configs name. They work in any `Compose`, beside stock ones.

    preprocessing = Compose([OutlineNoduled("image"), WindowHUd("image", window=(-1000, 600))])
    cube = preprocessing({"image": "ct/", "point": (68, 10, 10)})["image"]

Each has the arguments and the shapes of the step in `monai_nodule.scoring.steps` that it is made from.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from monai.data.meta_tensor import MetaTensor
from monai.inferers.inferer import Inferer
from monai.transforms.transform import MapTransform

from monai_nodule.errors import InputError
from monai_nodule.outline.outline import Outline
from monai_nodule.points.point import Point
from monai_nodule.scans.geometry import RAS_TO_LPS
from monai_nodule.scans.hounsfield import check_hounsfield
from monai_nodule.scans.scan import Scan
from monai_nodule.scoring import steps
from monai_nodule.scoring.runtime import on_arrays
from monai_nodule.scoring.steps import Data


class _OnTensors(MapTransform):
    """Runs a NumPy step on a dictionary that may hold tensors. The arrays that the step gives become tensors."""

    def __call__(self, data: Data) -> Data:
        assert isinstance(self, steps.Step)
        arrays = {key: self._for_numpy(key, value, data) for key, value in data.items()}
        result = self.apply(arrays)
        changed = {key: value for key, value in result.items() if key not in arrays or value is not arrays[key]}
        return dict(data) | {key: _as_tensor(value, changed.get("affine_lps")) for key, value in changed.items()}

    def _for_numpy(self, key: str, value: Any, data: Data) -> Any:
        is_scan = isinstance(self, steps.AtPoint) and key in self.keys and "affine_lps" not in data
        if is_scan and isinstance(value, MetaTensor):
            return _as_scan(value)
        return value.detach().cpu().numpy() if isinstance(value, torch.Tensor) else value


def _as_scan(image: MetaTensor) -> Scan:
    """From `LoadImaged`'s `(D, H, W)`, or `(1, D, H, W)`."""
    affine = image.affine.numpy()
    if image.meta.get("space") != "LPS":
        affine = RAS_TO_LPS @ affine
    voxels = image.as_tensor().detach().cpu().numpy()
    if voxels.ndim == 4 and len(voxels) != 1:
        raise InputError(f"The image has the shape {voxels.shape}; expected one channel.")
    source = str(image.meta.get("filename_or_obj", "The image"))
    scan = Scan.from_array(voxels[0] if voxels.ndim == 4 else voxels, affine_lps=affine, source=source)
    check_hounsfield(scan)
    return scan


def _as_tensor(value: Any, affine_lps: Any) -> Any:
    """A cube that was just cut knows its place, so that `SaveImaged` puts it on the scan."""
    if not isinstance(value, np.ndarray):
        return value
    tensor = torch.from_numpy(value.copy())
    return (
        MetaTensor(tensor, torch.from_numpy(RAS_TO_LPS @ affine_lps))
        if affine_lps is not None and value.ndim == 4
        else tensor
    )


class CropAroundPointd(steps.CropAroundPoint, _OnTensors):
    """Cut the cube in HU around a point."""


class OutlineNoduled(steps.OutlineNodule, _OnTensors):
    """Outline the nodule at a point, and give the cube in HU at its centre and its "mask"."""


class WindowHUd(steps.WindowHU, _OnTensors):
    """Map a window of HU values to the range from 0."""


class CutSlabsd(steps.CutSlabs, _OnTensors):
    """Cut a few parallel slices through the nodule, in each plane."""


class McnPatchesd(steps.CutMcnPatches, _OnTensors):
    """Crop the slabs to the nodule's box at 3D-MCN's three scales."""


class AddMirroredViewsd(steps.AddMirroredViews, _OnTensors):
    """Follow the views by their mirror images, for test-time augmentation."""


class RgdRadiomicsd(steps.RgdRadiomics, _OnTensors):
    """Add RGD's texture features."""


class RgdPatchesd(steps.CutRgdPatches, _OnTensors):
    """Cut RGD's eight slices at the nodule's centre, in each plane."""


class ConcatChannelsd(steps.ConcatChannels, _OnTensors):
    """Join images as channels, within each view."""


class RunBundled(steps.RunBundle, _OnTensors):
    """Add the logit that another scoring bundle gives the outlined cube."""


class DescribeNoduled(steps.DescribeNodule, _OnTensors):
    """Add the nodule's size, shape, density and attributes as numbers."""


class StackValuesd(steps.StackValues, _OnTensors):
    """Gather numbers into a vector."""


class MeanOverViewsd(steps.MeanOverViews, _OnTensors):
    """Average the logits of a nodule's views."""


class Calibrated(steps.Calibrate, _OnTensors):
    """Turn a logit into the bundle's calibrated score."""


class RecentringInferer(steps.Recentring, Inferer):
    """Run the outline network until its cube lies at the nodule's centre."""

    def __call__(self, inputs: Scan, network: Any, point: Point, *args: Any, **kwargs: Any) -> Outline:  # type: ignore[override]
        """Return the outline at `point`. `kwargs` are the cube's `size` and `spacing`, if not 50 voxels of 1 mm."""
        outliner = self.outliner(
            on_arrays(network, next(network.parameters()).device), steps.CropAroundPoint("", **kwargs)
        )
        return outliner.at_click(inputs, point.lps_in(inputs.geometry))

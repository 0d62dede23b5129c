"""The outlines as a DICOM Segmentation on the source series' own voxels."""

from __future__ import annotations

import math
from collections.abc import Sequence

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.sr.coding import Code

from monai_nodule.reports.dicom.sources import EQUIPMENT, PRODUCT, as_label, source_headers
from monai_nodule.scans.scan import Scan
from monai_nodule.scoring.mask import Mask
from monai_nodule.scoring.result import Model

NODULE = Code("27925004", "SCT", "Nodule")
LUNG = Code("39607008", "SCT", "Lung")
_ABNORMAL_STRUCTURE = Code("49755003", "SCT", "Morphologically Abnormal Structure")
_ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")
_SERIES_NUMBER = 9001
_LIGHTNESS, _CHROMA, _GOLDEN_ANGLE = 70.0, 40.0, math.pi * (3 - math.sqrt(5))


def segmentation(
    masks: Sequence[Mask], names: Sequence[str], scan: Scan, model: Model
) -> tuple[hd.seg.Segmentation, list[Dataset]]:
    """A segment for each mask, and the images that it refers to. A voxel that two masks claim goes to the first."""
    painted = [mask.on(scan.geometry) for mask in masks]
    slices = sorted(
        {block[2].start + int(k) for block, inside in painted for k in np.flatnonzero(inside.any(axis=(0, 1)))}
    )
    sources = source_headers(scan, slices)
    # A multi-frame image is referred to whole, and in its own order.
    frames = int(sources[0].get("NumberOfFrames") or 1)
    place = {k: scan.frames[k][1] if frames > 1 else number for number, k in enumerate(slices)}
    labels = np.zeros(
        (max(frames, len(slices)), *scan.geometry.shape[1::-1]), np.uint8 if len(masks) < 256 else np.uint16
    )
    for number, ((i, j, k), inside) in reversed(list(enumerate(painted, 1))):
        for step in np.flatnonzero(inside.any(axis=(0, 1))):
            labels[place[k.start + int(step)], j, i][inside[:, :, step].T] = number
    algorithm = hd.AlgorithmIdentificationSequence(
        PRODUCT, _ARTIFICIAL_INTELLIGENCE, model.parts.get("outline", model.version)
    )
    segments = [
        hd.seg.SegmentDescription(
            number,
            as_label(name),
            _ABNORMAL_STRUCTURE,
            NODULE,
            hd.seg.SegmentAlgorithmTypeValues.SEMIAUTOMATIC,
            algorithm,
            tracking_uid=hd.UID(),
            tracking_id=as_label(name),
            anatomic_regions=[LUNG],
        )
        for number, name in enumerate(names, 1)
    ]
    for number, segment in enumerate(segments, 1):
        segment.RecommendedDisplayCIELabValue = _colour(number)
    made = hd.seg.Segmentation(
        sources,
        labels,
        hd.seg.SegmentationTypeValues.BINARY,
        segments,
        series_instance_uid=hd.UID(),
        series_number=_SERIES_NUMBER,
        sop_instance_uid=hd.UID(),
        series_description="Nodule outlines, unverified, for research use",
        content_label="NODULES",
        **EQUIPMENT,
    )
    return made, sources


def _colour(number: int) -> list[int]:
    """A segment's colour in DICOM's scaled CIELab: bright on lung, and far in hue from those numbered near it."""
    hue = number * _GOLDEN_ANGLE
    return list(hd.color.CIELabColor(_LIGHTNESS, _CHROMA * math.cos(hue), _CHROMA * math.sin(hue)).value)

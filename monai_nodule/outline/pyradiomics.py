"""pyradiomics' standard features of an outline, for researchers' own models. No score uses them."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable

import numpy as np

from monai_nodule.errors import InputError
from monai_nodule.outline.outline import Outline


def standard_radiomics() -> Callable[[Outline], dict[str, float | None]]:
    """The extractor, with pyradiomics' defaults: the original image, bins of 25 HU. An undefined feature is None."""
    try:
        from radiomics.featureextractor import RadiomicsFeatureExtractor
    except ImportError:
        raise InputError("--radiomics needs pyradiomics. Install monai-nodule with its 'radiomics' extra.") from None
    import SimpleITK as sitk

    logging.getLogger("radiomics").setLevel(logging.ERROR)
    extractor = RadiomicsFeatureExtractor(additionalInfo=False, minimumROIDimensions=1)

    def extract(outline: Outline) -> dict[str, float | None]:
        inside = outline.shares >= 0.5
        if inside.sum() < 2:
            return {}
        image, mask = (sitk.GetImageFromArray(array.T) for array in (outline.hu, inside.astype(np.uint8)))
        for volume in (image, mask):
            volume.SetSpacing([outline.grid.spacing] * 3)
        features = {name: float(value) for name, value in extractor.execute(image, mask).items()}
        return {name: value if math.isfinite(value) else None for name, value in features.items()}

    return extract

"""pyradiomics' features of an outline, for researchers' own models. No score uses them."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import numpy as np

from monai_nodule.errors import InputError, reading
from monai_nodule.outline.outline import Outline


@contextmanager
def _muted(name: str) -> Iterator[None]:
    """pyradiomics logs its settings as it starts, and its checker logs in several lines what it then raises."""
    logger = logging.getLogger(name)
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


class Radiomics:
    """Extracts features from the cube around an outline.

    Args:
        path: a pyradiomics parameter file, in YAML or JSON. Its `label` and `additionalInfo` don't apply. Without
            one, pyradiomics' defaults hold: the original image, in bins of 25 HU.

    Attributes:
        parameters: the settings, image types and features in force, as text that changes when they do.
    """

    def __init__(self, path: str | PathLike[str] | None = None) -> None:
        try:
            from radiomics.featureextractor import RadiomicsFeatureExtractor
        except ImportError:
            raise InputError(
                "--radiomics needs pyradiomics. Install monai-nodule with its 'radiomics' extra."
            ) from None
        with _muted("radiomics.featureextractor"), _muted("pykwalify.core"):
            if path is None:
                extractor = RadiomicsFeatureExtractor(additionalInfo=False, minimumROIDimensions=1)
            else:
                with reading(path):
                    extractor = RadiomicsFeatureExtractor(str(Path(path)), additionalInfo=False, label=1)
        self._extractor = extractor
        self.parameters = repr((extractor.settings, extractor.enabledImagetypes, extractor.enabledFeatures))

    def __call__(self, outline: Outline) -> dict[str, float | None]:
        """Return the features by name; an undefined one is None. Raises `InputError` if the parameters rule it out."""
        import SimpleITK as sitk

        inside = outline.shares >= 0.5
        if inside.sum() < 2:
            return {}
        image, mask = (sitk.GetImageFromArray(array.T) for array in (outline.hu, inside.astype(np.uint8)))
        for volume in (image, mask):
            volume.SetSpacing([outline.grid.spacing] * 3)
        try:
            features = {name: float(value) for name, value in self._extractor.execute(image, mask).items()}
        except Exception as error:  # such as an outline under `minimumROISize`, which must stop no other nodule
            raise InputError(f"No radiomics features: {error}") from error
        return {name: value if math.isfinite(value) else None for name, value in features.items()}

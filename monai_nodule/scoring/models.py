"""The outline bundle and the scoring bundles, each loaded as the chain that its config defines."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from monai_nodule.arrays import Floats, logit
from monai_nodule.errors import InputError
from monai_nodule.outline.outline import Outline
from monai_nodule.outline.outliner import Outliner
from monai_nodule.scoring.bundles import INFERENCE, PREFIX, Bundle
from monai_nodule.scoring.calibration import Calibration
from monai_nodule.scoring.chain import Chain, load_chain
from monai_nodule.scoring.finder import Finder
from monai_nodule.scoring.steps import CropAroundPoint, Data, OutlineNodule, outline_data

Loader = Callable[[Bundle, str], Chain]


@dataclass(frozen=True)
class Prediction:
    """What one model makes of a nodule.

    Attributes:
        score: what its postprocessing gives, and `logit` what that calibrates.
        is_calibrated: whether the score is the bundle's calibrated probability, for which its thresholds hold.
        outputs: the network's further outputs, each `(views, ...)`.
    """

    score: float
    logit: float
    is_calibrated: bool
    outputs: list[Floats]


class Models:
    """The chains of `bundles`, which hold the outline's. `parts` are the scoring models that combine no others."""

    def __init__(self, bundles: Mapping[str, Bundle], device: str, load: Loader = load_chain) -> None:
        self.bundles = bundles
        self._chains = {model: load(bundle, device) for model, bundle in bundles.items()}
        self.finder = Finder(_outliner(self._chains.pop("outline")))
        for chain in self._chains.values():
            _check_start(chain, self.finder.outliner.spacing)
        listed = dict.fromkeys(model for bundle in bundles.values() for model in bundle.parts if bundle.requires[1:])
        self.parts = {model: bundles[model] for model in (*listed, *bundles) if bundles[model].parts == (model,)}
        combined = {model for bundle in bundles.values() for model in bundle.requires}
        self._outermost = [model for model in self._chains if model not in combined]

    def predict(self, outline: Outline, hu: Floats | None = None) -> dict[str, Prediction]:
        """Return each scoring model's prediction. `hu` takes the place of the outline's cube."""
        predictions: dict[str, Prediction] = {}
        data = outline_data(outline) | {"outline": outline, "predictions": predictions}
        for model in self._outermost:
            self.run(model, data if hu is None else data | {"image": hu[None]})
        return predictions

    def logits(self, outline: Outline) -> dict[str, float]:
        """Return each scoring model's logit, before its calibration."""
        return {model: prediction.logit for model, prediction in self.predict(outline).items()}

    def embeddings(self, predictions: Mapping[str, Prediction]) -> dict[str, list[float]]:
        """Return each model's features, averaged over its views, from chains that were loaded with `embeddings`."""
        return {
            model: prediction.outputs[-1].mean(axis=0, dtype=float).round(6).tolist()
            for model, prediction in predictions.items()
            if self.bundles[model].config.get("embedding_layers")
        }

    def run(self, model: str, data: Data) -> Prediction:
        """Run one model's chain on an outlined cube, and note the prediction in the data's "predictions"."""
        result = self._chains[model](data | {"models": self})
        calibration = self.bundles[model].calibration or Calibration()
        score, raw = (float(np.asarray(result.get(key, np.nan), float).mean()) for key in ("pred", "logit"))
        if not math.isfinite(score):
            raise InputError(f"{self.bundles[model].root / INFERENCE} gives no finite score for this nodule.")
        is_calibrated = math.isclose(score, calibration.probability(raw), abs_tol=1e-6)
        if not is_calibrated:
            # An edit to a part's postprocessing must reach the model that combines it.
            raw = (float(logit(score)) - calibration.intercept) / calibration.slope if "logit" in result else score
        prediction = Prediction(score, raw, is_calibrated, result["outputs"])
        data.get("predictions", {})[model] = prediction
        return prediction


def _outliner(chain: Chain) -> Outliner:
    """The loop cuts each cube itself, and the config's further steps act on each."""
    crop = next(iter(chain.preprocessing.steps), None)
    if not (isinstance(crop, CropAroundPoint) and chain.recentring):
        raise InputError(
            f"{chain.bundle.root / INFERENCE} must start its preprocessing with CropAroundPointd, and have a "
            "RecentringInferer."
        )

    def network(cubes: Floats) -> list[Floats]:
        result = chain({"image": cubes[0], "affine_lps": None})
        return [np.asarray(result["pred"]), *result["outputs"]]

    return chain.recentring.outliner(network, crop)


def _check_start(chain: Chain, spacing: float) -> None:
    """Sizes and scores must be of one outline, so a nodule is outlined once, before any scoring bundle runs."""
    first = next(iter(chain.preprocessing.steps), None)
    if not (isinstance(first, OutlineNodule) and first.model == "outline" and first.keys == ("image",)):
        raise InputError(
            f"{chain.bundle.root / INFERENCE} must start its preprocessing with OutlineNoduled, on the key 'image' "
            f"and with {PREFIX}outline. Put other steps after it, or into the outline's bundle."
        )
    if chain.bundle.settings.get("spacing", spacing) != spacing:
        raise InputError(f"{chain.bundle.root} was trained at another voxel spacing than its outline bundle.")

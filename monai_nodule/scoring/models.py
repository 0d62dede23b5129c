"""The outline network and the models that rate its outlines, loaded from their bundles."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from os import PathLike

from monai_nodule.arrays import Network
from monai_nodule.errors import InputError
from monai_nodule.linear import LinearModel
from monai_nodule.mcn.patches import McnPatches
from monai_nodule.outline.gate import NETWORK_ALONE
from monai_nodule.outline.outline import Outline
from monai_nodule.outline.outliner import Outliner
from monai_nodule.rgd.patches import RgdInputs
from monai_nodule.scoring.bundles import GATE, Bundle, find_bundle
from monai_nodule.scoring.finder import Finder
from monai_nodule.scoring.runtime import load_network

PARTS = {"combined": ("rgd", "mcn"), "rgd": ("rgd",), "mcn": ("mcn",), "outline": ()}

Rater = Callable[[Outline], float]


class Models:
    """`parts` name the models that give a logit. A network in `networks` is run in place of its bundle's."""

    def __init__(
        self,
        parts: Iterable[str],
        folder: str | PathLike[str] | None,
        device: str,
        networks: Mapping[str, Network] | None = None,
    ) -> None:
        def network(bundle: Bundle) -> Network:
            return (networks or {}).get(bundle.model) or load_network(bundle, device)

        outline = find_bundle("outline", folder)
        self.parts = {name: find_bundle(name, folder) for name in parts}
        for part in self.parts.values():
            if part.settings["spacing"] != outline.settings["spacing"]:
                raise InputError(f"{part.root} was trained at another voxel spacing than {outline.root}.")
        gate = LinearModel.read(outline.root / GATE) if (outline.root / GATE).exists() else NETWORK_ALONE
        self.finder = Finder(
            Outliner(network(outline), outline.settings["cube_size"], outline.settings["spacing"], gate)
        )
        self._raters = {name: _RATERS[name](part, network(part)) for name, part in self.parts.items()}

    def logits(self, outline: Outline) -> dict[str, float]:
        """Each is the mean over the model's views of the nodule."""
        return {name: rate(outline) for name, rate in self._raters.items()}


def _mcn(bundle: Bundle, network: Network) -> Rater:
    settings = bundle.settings
    patches = McnPatches(settings["patch_size"], tuple(settings["planes"]), settings["mirrored"], settings["spacing"])
    return lambda outline: float(network(patches(outline.hu, outline.box))[0].mean())


def _rgd(bundle: Bundle, network: Network) -> Rater:
    inputs = RgdInputs.of(bundle.settings)
    return lambda outline: float(network(*inputs(outline.hu, outline.centre))[0].mean())


_RATERS = {"mcn": _mcn, "rgd": _rgd}

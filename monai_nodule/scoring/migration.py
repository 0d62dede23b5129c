"""Reads a bundle of format 1, whose config named no transforms, as one of today's format."""

from __future__ import annotations

from typing import Any

Config = dict[str, Any]

_TITLES = {"combined": "Combined", "rgd": "RGD", "mcn": "3D-MCN", "outline": "Outline"}
_REQUIRES = {"combined": ("outline", "rgd", "mcn"), "rgd": ("outline",), "mcn": ("outline",), "outline": ()}
_WINDOW_HU = [-1000, 600]
_EVIDENCE = (
    "rgd mcn outline_rating log_volume log_long_axis flatness solidity mean_density calcium attached "
    "surround_density texture spiculation calcification margin lobulation"
)


def migrate_metadata(metadata: Config) -> Config:
    """Return the metadata with the title and the required bundles that format 1 left to the package."""
    model = metadata["name"].removeprefix("lung_nodule_")
    return {"title": _TITLES[model], "requires": [f"lung_nodule_{name}" for name in _REQUIRES[model]]} | metadata


def migrate_config(model: str, config: Config) -> Config:
    """Return the inference config with the chain that the package ran for that model in format 1."""
    preprocessing, postprocessing = _chain(model)
    chain: Config = {
        "input_keys": ["image", "radiomics"] if model == "rgd" else ["image"],
        "preprocessing": {"_target_": "Compose", "transforms": preprocessing},
        "postprocessing": {"_target_": "Compose", "transforms": postprocessing},
    }
    layers = {"rgd": ["cnns"], "mcn": ["scales.0", "scales.1", "scales.2"]}
    chain |= {"embedding_layers": layers[model]} if model in layers else {}
    inferer = {"_target_": "SimpleInferer"}
    if model == "outline":
        inferer = {"_target_": "monai_nodule.transforms.RecentringInferer", "bundle_root": "@bundle_root"}
    evaluator = {
        "_target_": "monai_nodule.bundle.inference.NoduleEvaluator",
        "val_data_loader": "@dataloader",
        **{key: f"@{key}" for key in ("device", "preprocessing", "input_keys", "network", "inferer", "postprocessing")},
        **{key: f"@{key}" for key in ("bundle_root", "output_dir", "setting")},
        "val_handlers": "@handlers",
    }
    settings = config["settings"] | ({"window": _WINDOW_HU} if model in ("rgd", "mcn") else {}) | config["settings"]
    return chain | config | {"settings": settings, "inferer": inferer, "evaluator": evaluator}


def _chain(model: str) -> tuple[list[Config], list[Config]]:
    if model == "outline":
        return [
            _step("CropAroundPointd", point_key="point", size="@settings#cube_size", spacing="@settings#spacing")
        ], []
    outline = _step("OutlineNoduled", point_key="point", bundle="lung_nodule_outline", bundle_root="@bundle_root")
    window = _step("WindowHUd", window="@settings#window")
    calibrate = _step("Calibrated", "pred", bundle_root="@bundle_root")
    if model == "combined":
        parts = [
            _step("RunBundled", bundle=f"lung_nodule_{name}", bundle_root="@bundle_root") for name in ("rgd", "mcn")
        ]
        stack = _step("StackValuesd", _EVIDENCE.split(), name="image")
        return [outline, *parts, _step("DescribeNoduled"), stack], [calibrate]
    grid = {"planes": "@settings#planes", "spacing": "@settings#spacing"}
    if model == "mcn":
        steps = [
            _step("CutSlabsd", slices=3, **grid),
            window,
            _step("McnPatchesd", size="@settings#patch_size", spacing="@settings#spacing", margins=[0, 10, 20]),
            _step("AddMirroredViewsd", enabled="@settings#mirrored"),
        ]
    else:
        size = {"size": "@settings#patch_size", "extent": "@settings#patch_extent"}
        steps = [
            _step("RgdRadiomicsd", name="radiomics", grouped_lbp="@settings#grouped_lbp", spacing="@settings#spacing"),
            _step("RgdPatchesd", ["image", "mask"], **size, **grid),
            _step("WindowHUd", window=[-100, 700], scale=2, name="calcium"),
            window,
            _step("ConcatChannelsd", ["image", "mask", "calcium"], name="image", channels="@settings#channels"),
        ]
    return [outline, *steps], [_step("MeanOverViewsd", "pred"), calibrate]


def _step(name_: str, keys: str | list[str] = "image", **arguments: Any) -> Config:
    return {"_target_": f"monai_nodule.transforms.{name_}", "keys": keys, **arguments}

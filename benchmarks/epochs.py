"""A training epoch of each bundle, beside the same network, loss and optimiser on stock MONAI transforms and loader."""

from __future__ import annotations

import contextlib
import io
from functools import partial
from pathlib import Path
from typing import Any

import torch
from monai import transforms as t
from monai.bundle import ConfigWorkflow
from monai.data import DataLoader, Dataset
from timing import compare

from monai_nodule.bundle.outputs import AllOutputs
from monai_nodule.scoring.bundles import find_bundle

_KEYS = ("image", "mask")


def _stock_transforms(model: str) -> t.Compose:
    """The nearest to the bundles' own: a turned view, from two scanners where the bundle has twins."""
    steps = [
        t.LoadImaged(_KEYS, ensure_channel_first=True),
        t.Orientationd(_KEYS, "LPS"),
        t.Spacingd(_KEYS, 1.0, mode=("bilinear", "nearest")),
        t.RandAffined(_KEYS, prob=0.5, rotate_range=(3.14,) * 3, translate_range=(1,) * 3, spatial_size=(50,) * 3),
        *(t.RandFlipd(_KEYS, 0.5, axis) for axis in range(3)),
        t.RandSpatialCropSamplesd(
            _KEYS,
            {"outline": (50,) * 3, "mcn": (3, 50, 50), "rgd": (8, 32, 32)}[model],
            1 if model == "outline" else 2,
            random_center=False,
        ),
        t.RandGaussianSmoothd("image", prob=0.3),
        t.RandGaussianNoised("image", 0.25, std=40),
    ]
    if model == "mcn":
        steps += [
            t.CopyItemsd("image", 2, ["wider", "widest"]),
            *(
                t.CenterSpatialCropd(key, (3, side, side))
                for key, side in (("image", 28), ("wider", 35), ("widest", 42))
            ),
            t.Resized(["image", "wider", "widest"], (3, 40, 40), mode="trilinear"),
            t.ConcatItemsd(["image", "wider", "widest"], "image"),
        ]
    if model == "rgd":
        steps.append(t.ConcatItemsd(["image", "mask", "image"], "image"))
    return t.Compose(
        [*steps, *([] if model == "outline" else [t.ScaleIntensityRanged("image", -1000, 600, 0, 1, True)])]
    )


def _stock_epoch(model: str, parser: Any, loader: DataLoader, network: torch.nn.Module, optimiser: Any) -> None:
    loss, device = parser.get_parsed_content("loss"), next(network.parameters()).device
    for batch in loader:
        image, mask, label = (
            torch.as_tensor(batch[key]).as_subclass(torch.Tensor).float().to(device) for key in (*_KEYS, "label")
        )
        traits = label[:, None].expand(-1, 6)
        targets = {
            "mcn": label,
            "rgd": (label, traits[:, :5]),
            "outline": (mask, torch.ones_like(traits[:, :1]), traits),
        }
        optimiser.zero_grad()
        loss(network(image), targets[model]).backward()
        optimiser.step()


def compare_epochs(cohort: Path, folder: Path, rounds: int) -> None:
    """On half of the cohort. The outline's misses are left out on both sides, as MONAI has no such transform."""
    for model in ("outline", "mcn", "rgd"):
        root = find_bundle(model).root
        options = {
            "bundle_root": str(root),
            "cohort": str(cohort),
            "output_dir": str(folder / "run"),
            "fold": 0,
            "folds": 2,
        }
        options |= {"train#handlers": [], "epochs": 1} | (
            {"train#preprocessing#transforms#0#misses": 0} if model == "outline" else {}
        )
        with contextlib.redirect_stdout(io.StringIO()):
            workflow = ConfigWorkflow(str(root / "configs" / "train.json"), **options)
            workflow.initialize()
        parser = workflow.parser
        trainer, cases = parser.get_parsed_content("train#trainer"), parser.get_parsed_content("data").trained_on
        items = [{"image": case.mark.path, "mask": case.mark.mask, "label": case.target} for case in cases]
        loader = DataLoader(Dataset(items, _stock_transforms(model)), batch_size=parser["batch_size"], shuffle=True)
        network = parser.get("network_def").copy()
        plain = type(parser)({"settings": parser["settings"], "network_def": network}).get_parsed_content("network_def")
        plain = AllOutputs(getattr(plain, "cnns", plain)).to(trainer.state.device)
        optimiser = type(trainer.optimizer)(plain.parameters())

        def ours(trainer: Any = trainer) -> None:
            trainer.state.epoch = trainer.state.iteration = 0
            trainer.run()

        stock = partial(_stock_epoch, model, parser, loader, plain, optimiser)
        compare(
            f"An epoch of {len(cases)} nodules: {find_bundle(model).title}",
            "Stock transforms and loader",
            ours,
            stock,
            rounds,
            warm=False,
        )
        workflow.finalize()

"""The experiments of Ma et al. 2023."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from monai_nodule.arrays import Array, Floats
from monai_nodule.evaluation.tables import Table, value
from monai_nodule.rgd.graph import ADJACENCIES
from monai_nodule.rgd.network import PAPER_BACKBONES
from monai_nodule.rgd.patches import SLICES
from monai_nodule.study import figures
from monai_nodule.study.comparisons import SIZE, Claim
from monai_nodule.study.context import Context, Section
from monai_nodule.study.heads import concatenated_head, rgd_head
from monai_nodule.study.networks import FURTHER_BACKBONES

RULE = "RGD's rule"
_NAMES = ("AlexNet", "VGG13", "ResNet34", "Attention56", "GoogLeNet")
_PAPER_GAINS = (3.24, 2.37, 2.06, 3.80, 2.53)
_PAPER_FIGURES = ("0.933", "0.892", "0.958", "0.925", "0.911", "0.963")
_HEADS = "Heads are trained on the frozen CNNs' features, where the paper fine-tunes the CNNs too."


def by_fold(context: Context) -> Section:
    """Report RGD's figures for each fold, beside the paper's."""
    comparison, folds = context.comparison(RULE), context.seen.folds
    rows: list[Sequence[object]] = []
    for name, scores in {**context.scores("rgd"), SIZE: comparison.size}.items():
        table = []
        for fold in np.unique(folds):
            labels = np.where(folds == fold, comparison.labels, np.nan)
            own = comparison.bootstrap.decisions(labels, scores > 0.5) | {
                "AUC": comparison.bootstrap.auc(labels, scores)
            }
            table.append([figure[0] for figure in own.values()])
            rows.append([name, fold, *map(value, table[-1])])
        spreads = zip(np.mean(table, axis=0), np.std(table, axis=0, ddof=1), strict=True)
        rows.append([name, "mean ± SD", *(f"{value(mean)} ± {value(spread)}" for mean, spread in spreads)])
    rows = [["Model", "Fold", *own], *rows, ["The paper, on its own cohort", "mean of 10", *_PAPER_FIGURES]]
    return Section(
        "RGD by fold", "The whole model, as the product runs it.", [Table(f"RGD by fold ({comparison.rule})", rows)]
    )


def _five(context: Context, key: str, **options: Any) -> Floats:
    return context.out_of_fold(lambda samples: rgd_head(samples, **options)[key], partial(context.features.of, "rgd"))


def ablations(context: Context) -> Section:
    """Compare RGD with its CNNs, alone and concatenated, with and without radiomics."""
    arrays = partial(context.features.of, "rgd")
    parts = {
        "": context.out_of_fold(lambda samples: samples.by_nodule(samples.all["logits"]), arrays),
        " + radiomics": _five(context, "each", graph=False),
        " + graph": _five(context, "each", radiomics=False),
        " + both": _five(context, "each"),
    }
    logits = {f"{name}{part}": own[:, index] for index, name in enumerate(_NAMES) for part, own in parts.items()}
    for name, radiomics in (("Five concatenated", False), ("Five concatenated + radiomics", True)):
        logits[name] = context.out_of_fold(partial(concatenated_head, radiomics=radiomics), arrays)
    logits["RGD as a head"] = _five(context, "ensemble")
    scores = {name: context.calibrated(own) for name, own in logits.items()} | context.scores("rgd")
    claims = [
        *(Claim(f"{name} + radiomics", name, "A gain for most CNNs") for name in _NAMES),
        *(Claim(f"{name} + graph", name, "A large gain") for name in _NAMES),
        *(
            Claim(f"{name} + both", name, f"+{gain:.2f}% accuracy")
            for name, gain in zip(_NAMES, _PAPER_GAINS, strict=True)
        ),
        *(Claim("Five concatenated", name, "A gain") for name in _NAMES),
        Claim("RGD as a head", "Five concatenated + radiomics", "+1.3% accuracy"),
        Claim("RGD", SIZE),
    ]
    comparison = context.comparison(RULE)
    tables = [comparison.table("RGD's parts", scores), comparison.claims("Gains from RGD's parts", scores, claims)]
    return Section("RGD's parts", _HEADS, tables)


def adjacencies(context: Context) -> Section:
    """Compare the graph's four adjacency matrices."""
    scores = {kind.capitalize(): context.calibrated(_five(context, "ensemble", kind=kind)) for kind in ADJACENCIES}
    *others, own = scores
    comparison, claims = context.comparison(RULE), [Claim(own, other, "The highest accuracy") for other in others]
    tables = [
        comparison.table("The four adjacencies", scores),
        comparison.claims("Gains from the adjacency", scores, claims),
    ]
    return Section("RGD's adjacency", f"Dissimilarity, 1 - similarity, is the paper's choice. {_HEADS}", tables)


def counts(context: Context) -> Section:
    """Compare four to seven CNNs, and their cost."""

    def seven(fold: int) -> dict[str, Array]:
        five, further = (context.features.of(name, fold) for name in ("rgd", "further_cnns"))
        return five | {key: np.concatenate([five[key], further[key]], axis=2) for key in ("logits", "features")}

    def ensemble(count: int) -> Floats:
        return context.out_of_fold(lambda samples: rgd_head(samples, count=count)["ensemble"], seven)

    scores = {f"{count} CNNs": context.calibrated(ensemble(count)) for count in range(4, 8)}
    comparison, claims = context.comparison(RULE), [Claim("5 CNNs", f"{n} CNNs", "Five are best") for n in (4, 6, 7)]
    tables = [
        comparison.table("Four to seven CNNs", scores),
        comparison.claims("Gains from five CNNs", scores, claims),
        Table("The cost of four to seven CNNs", _costs(context)),
    ]
    return Section(
        "The number of CNNs", f"Four drops GoogLeNet, six adds ShuffleNet and seven MobileNet. {_HEADS}", tables
    )


@torch.no_grad()
def _costs(context: Context) -> Iterator[Sequence[object]]:
    yield "CNNs", "Parameters", "Milliseconds a nodule (torch, CPU)"
    for count in range(4, 8):
        config = context.networks.config("rgd")
        config["settings#backbones"] = [*PAPER_BACKBONES, *FURTHER_BACKBONES][:count]
        network, settings, times = config.get_parsed_content("network_def").eval(), config["settings"], []
        images = torch.rand(len(settings["planes"]), settings["channels"], SLICES, *[settings["patch_size"]] * 2)
        for _ in range(9):
            start = time.perf_counter()
            network(images, torch.rand(len(images), network.fusion.standardise.num_features))
            times.append(time.perf_counter() - start)
        yield count, f"{sum(map(torch.numel, network.parameters())):,}", f"{1000 * min(times):.0f}"


def embedding(context: Context) -> Section:
    """Draw a t-SNE of RGD's features before and after the graph."""
    features = {title: _five(context, key) for title, key in (("CNN features", "before"), ("After the graph", "after"))}
    rows = (context.seen.folds == 0) & np.isfinite(features["CNN features"][:, 0])
    figure = figures.embeddings(
        context.comparison(RULE).labels[rows], {title: own[rows] for title, own in features.items()}
    )
    text = "Each fold's networks have a feature space of their own, so the first fold's held-out nodules are shown."
    return Section("RGD's features", text, figures={"t-SNE of RGD's features before and after the graph": figure})

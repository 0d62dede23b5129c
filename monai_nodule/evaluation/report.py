"""An evaluation as `report.html`, which holds its plots and pictures itself, beside the result's own files."""

from __future__ import annotations

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from monai_nodule import __version__
from monai_nodule.errors import InputError
from monai_nodule.evaluation.performance import Performance
from monai_nodule.evaluation.subgroups import Groups
from monai_nodule.files import is_plain_file, obstacle, replacing
from monai_nodule.reports import wording
from monai_nodule.reports.folder import reserve, save_result
from monai_nodule.reports.html import render
from monai_nodule.reports.pictures import Illustrator
from monai_nodule.scoring.planes import FIELD_MM

PAGE = "report.html"

# How a later run knows the page for this command's own.
_SIGNATURE = b"<!-- Written by monai-nodule evaluate -->\n"
_PICTURED, _LISTED = 6, 20
_FEWEST_IN_A_BIN = 20


@contextmanager
def reserve_for_report(folder: Path, *, overwrite: bool) -> Iterator[None]:
    """Hold `folder` as `reserve` does, and refuse it if its `report.html` is not an evaluation's."""
    with reserve(folder, overwrite=overwrite):
        _check_page(folder)
        yield


def save_report(
    performance: Performance, subgroups: Mapping[str, Groups], cohort: str, folder: Path, *, overwrite: bool
) -> None:
    """Write the result and the page. The page is made first, so a run that ends before then still resumes."""
    page = _SIGNATURE + as_html(performance, subgroups, cohort).encode(errors="replace")
    with reserve_for_report(folder, overwrite=overwrite), replacing(folder / PAGE) as scratch:
        scratch.write_bytes(page)
        save_result(performance.result, folder, overwrite=overwrite)


def as_html(performance: Performance, subgroups: Mapping[str, Groups], cohort: str) -> str:
    """Return the page, with `subgroups` by their columns' titles and the name of the cohort's table."""
    illustrate = Illustrator()
    misses = {
        title: [(row, nodule, illustrate(nodule)) for row, nodule in performance.worst(label, _PICTURED)]
        for label, title in ((1, "Malignant, with the lowest scores"), (0, "Benign, with the highest scores"))
    }
    splits = [*performance.measured_subgroups().items(), *subgroups.items()]
    return render(
        "monai_nodule.evaluation",
        "evaluation.html",
        performance=performance,
        result=performance.result,
        cohort=cohort,
        rated=any(case.ratings for case in performance.cases),
        plots=_plots(performance),
        subgroups=[performance.subgroup_table(title, groups) for title, groups in splits],
        misses=misses,
        unscored=performance.unscored(_LISTED),
        wording=wording,
        field=FIELD_MM,
        version=__version__,
    )


def _plots(performance: Performance) -> dict[str, bytes]:
    """PNG files by caption; none unless both classes were scored."""
    from monai_nodule.evaluation.plots import calibration_curves, roc_curves

    labels, files = performance.scored_labels, {}
    if not ((labels == 0).any() and (labels == 1).any()):
        return {}
    bins = int(np.clip(np.isfinite(labels).sum() // _FEWEST_IN_A_BIN, 2, 10))
    figures = {
        "ROC curves of the scored nodules": roc_curves(labels, performance.scores),
        "Calibration of the scored nodules": calibration_curves(labels, performance.probabilities, bins),
    }
    for caption, figure in figures.items():
        figure.savefig(buffer := io.BytesIO(), format="png", dpi=170)
        files[caption] = buffer.getvalue()
    return files


def _check_page(folder: Path) -> None:
    if is_plain_file(folder, PAGE):
        with (folder / PAGE).open("rb") as file:
            if file.read(len(_SIGNATURE)) == _SIGNATURE:
                return
    if path := obstacle(folder, PAGE):
        raise InputError(
            f"{path} is in the way, and is no evaluation's report, so it is never replaced. "
            "Move it, or choose another folder."
        )

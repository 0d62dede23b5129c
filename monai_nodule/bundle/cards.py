"""What a trained bundle says of itself: its version, its labels, its model card. No patient's ID goes into it."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from monai_nodule.bundle.ownership import OwnedFiles
from monai_nodule.cohorts.labels import Case
from monai_nodule.files import read_json, write_bytes, write_json
from monai_nodule.scoring.bundles import DOUBT, EXPORT, METADATA, REQUIRES, TRAINED_ON
from monai_nodule.scoring.chain import EXPORT_RECORD

_RATED = (
    "the probability that radiologists would rate the nodule as more likely malignant than benign; "
    "not the probability of cancer"
)
_LABELLED = "the probability that the nodule would be labelled malignant in the cohort that trained this model"
_STARTS = {"scratch": "Trained from scratch", "fine-tune": "Fine-tuned", "recalibrate": "Recalibrated"}
_NO_FIGURES = "It has not been calibrated or scored out of fold; `monai-nodule train` does both."
_OWN_DATA = (
    "The licence and credits of the cohort that this bundle was last fitted to are its publisher's to add here.\n"
)
_DATA_LICENCE = Path("docs", "data_license.txt")
_FILES = {
    ".": ("LICENSE",),
    "configs": ("metadata.json", "inference.json", "train.json", "evaluate.json", "paper.json"),
    "docs": ("README.md", "trained_on.txt"),
    "models": (
        "model.pt",
        "model.onnx",
        "export.json",
        "calibration.json",
        "size_alone.json",
        "gate.json",
        "combination.json",
    ),
}
_CARD = """# {name}

## Model overview

{description} For research use: this is not a medical device.

## Data

{data_source}. `data_license.txt` has the credits.

## Input and output

A chest CT (DICOM, NIfTI, NRRD, MHA or MHD) and points on nodules. The output is `scores.json`, `scores.csv` and \
an outline for each nodule.{meaning}

## Commands

With the package `monai-nodule` installed, from this folder:

```
python -m monai.bundle run --config_file configs/inference.json --image SCAN --points POINTS --output_dir results
monai-nodule score SCAN POINTS --bundles .
```

## Performance

{figures}

## Limits

A low score excludes nothing. The figures hold for the cohort above, and say nothing of other patients or scanners.

## References

{references}

## License

Apache-2.0; see `LICENSE`.
"""


def bundle_paths(name: str) -> list[str]:
    """Return the files that training may write for the bundle `name`, less the data's licence, which users edit."""
    return [f"{name}/{folder}/{file}".replace("/./", "/") for folder, files in _FILES.items() for file in files]


@contextmanager
def writing_bundle(target: Path) -> Iterator[Path]:
    """Yield an empty bundle whose files then replace those that a run wrote at `target`. The user's files stay."""
    files = OwnedFiles(target.parent, target.name)
    with files.replacing() as stage:
        yield stage / target.name
        if files.is_foreign(licence := f"{target.name}/{_DATA_LICENCE.as_posix()}"):
            (stage / licence).unlink(missing_ok=True)


def copy_bundle(source: Path, target: Path, *, output_dir: Path, without: Sequence[str] = ()) -> None:
    """Copy a bundle, less hidden files, the bundles that it requires, and `without`.

    A run's folder inside it, as `output_dir` is by default, is left out too: that holds patients' IDs.
    """
    by_name = shutil.ignore_patterns(REQUIRES, ".*", "__pycache__", *without)

    def ignore(folder: str, names: list[str]) -> set[str]:
        paths = (Path(folder, name) for name in names)
        runs = (path for path in paths if path.resolve() == output_dir.resolve() or (path / "checkpoints").is_dir())
        return by_name(folder, names) | {path.name for path in runs}

    shutil.copytree(source, target, ignore=ignore, copy_function=shutil.copyfile)
    for folder in (target, *filter(Path.is_dir, target.rglob("*"))):
        folder.chmod(0o700)  # An installed bundle may be read-only.


def copy_definition(source: Path, target: Path, *, output_dir: Path, inherits: bool) -> None:
    """Copy a bundle without its weights. What it says of its data stays only if the new weights start from the old."""
    copy_bundle(source, target, output_dir=output_dir, without=["models"])
    if not inherits:
        (target / TRAINED_ON).unlink(missing_ok=True)
    earlier = (source / _DATA_LICENCE).read_text(encoding="utf-8").replace(_OWN_DATA, "") if inherits else ""
    write_bytes(target / _DATA_LICENCE, f"{_OWN_DATA}\n{earlier}".encode())


def describe_bundle(
    root: Path,
    cases: Sequence[Case],
    *,
    start: str,
    label_meaning: str | None = None,
    figures: str = _NO_FIGURES,
    doubt: str | None = None,
) -> None:
    """Write a trained bundle's metadata and model card. Its version gets the weights' digest.

    `label_meaning` completes "the probability that the nodule is ...". `doubt` says why its verdict is always
    uncertain, if it is.
    """
    metadata: dict[str, Any] = read_json(root / METADATA)
    fitted = set((root / "models").iterdir()) - {root / EXPORT, root / EXPORT_RECORD}
    weights = b"".join(path.read_bytes() for path in sorted(fitted))
    version = f"{metadata['version'].partition('+')[0]}+{hashlib.sha256(weights).hexdigest()[:8]}"
    rated = all(case.malignant is None for case in cases)
    labels = "radiologists' ratings" if rated else label_meaning or "the cohort's column `malignant`"
    patients = len({case.mark.patient_id for case in cases})
    source = f"{_STARTS[start]} on {len(cases)} nodules of {patients} patients (labels: {labels})"
    metadata |= {"version": version, "changelog": {version: source}, "data_source": source}
    if "score_meaning" in metadata:
        stated = label_meaning and f"the probability that the nodule is {label_meaning}, in the cohort that trained it"
        metadata["score_meaning"] = stated or (_RATED if rated else _LABELLED)
    metadata.pop(DOUBT, None)
    write_json(root / METADATA, metadata | ({DOUBT: doubt} if doubt else {}))
    meaning = f" The score is {metadata['score_meaning']}." if "score_meaning" in metadata else ""
    parts = {"meaning": meaning, "figures": figures.strip(), "references": "\n\n".join(metadata["references"])}
    write_bytes(root / "docs" / "README.md", _CARD.format(**metadata | parts).encode())

"""Decides whether a run may start or carry on in a folder, and keeps `run.json`, on which that rests."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from monai_nodule.arrays import Ints
from monai_nodule.bundle.cards import bundle_paths
from monai_nodule.bundle.data import BACKGROUND, SCANS, CohortData, CubeContents, background_digest
from monai_nodule.bundle.dependencies import (
    Config,
    changed,
    changed_since_unrecorded,
    dependencies_of,
    load_config,
    read_checkpoint,
)
from monai_nodule.cohorts.examples import cut_background
from monai_nodule.cohorts.labels import Case
from monai_nodule.cohorts.table import read_cohort
from monai_nodule.errors import InputError, reading
from monai_nodule.files import claim, read_json, write_json
from monai_nodule.scoring.bundles import CALIBRATION, METADATA, WEIGHTS, Bundle, models_in
from monai_nodule.tables import write_table
from monai_nodule.training.jobs import Job, arguments_of, configs_of
from monai_nodule.training.run_folder import COHORT, FIGURES, OUT_OF_FOLD, Recipe, RunFolder

FORMAT_VERSION = 1
# Versions of the shipped bundles that have an earlier version's weights, and that version.
_SAME_WEIGHTS = {"0.2.0": "0.1.0"}
_DATA_KEYS = ("folds", "settings", "cubes", "background")
# How version 0.1.0's files, of which it kept no record, are told from a user's of the same name.
_SIGNATURES = {COHORT: b"fold", OUT_OF_FOLD: b"format_version,row,name,fold,start,", FIGURES: b"\n### Outline\n"}


def read_notes(run: RunFolder) -> dict[str, Any]:
    """Return the content of `run.json`, or that of a run that has not begun."""
    if not (path := run.root / "run.json").exists():
        return {"format_version": FORMAT_VERSION, "cohort_sha256": None, "models": {}, "dependencies": {}}
    with reading(path):
        notes = read_json(path)
    if not isinstance(notes, dict) or not {"format_version", "cohort_sha256", "models"} <= notes.keys():
        raise InputError(f"{path} would be replaced, but no run of train wrote it. Choose another folder.")
    return notes


class Claim:
    """One call's claim to a run folder: `held`, then `check_cubes` if any are needed, then `write`.

    Args:
        sources: by model, the bundles that the call trains or copies into the folder.
        trained: the models among those that it trains.
    """

    def __init__(
        self,
        run: RunFolder,
        cases: Sequence[Case],
        folds: Ints,
        recipe: Recipe,
        sources: Mapping[str, Bundle],
        trained: Sequence[str] = (),
    ) -> None:
        self.run, self.recipe, self.sources, self.trained = run, recipe, sources, trained
        self._rows = [_row(case, fold) for case, fold in zip(cases, folds, strict=True)]
        self._folds = (*range(recipe.folds), None)
        self._notes: dict[str, Any] = {}

    @contextmanager
    def held(self) -> Iterator[None]:
        """Lock the folder. Refuse if it holds work of another recipe, or a user's file where the run would write."""
        with claim(self.run.root):
            self._notes = read_notes(self.run)
            self._check_recipes()
            self._adopt_unrecorded()
            self._check_files(read_notes(self.run))
            yield

    def check_cubes(self, contents: CubeContents) -> None:
        """Refuse if the scans or masks no longer show what the folder's networks were trained on."""
        begun = self.run.root.glob("folds/*/checkpoints/*.pt")
        if not any(begun) and not any(self.run.is_trained(model, 0) for model in self._notes["models"]):
            self._notes["cubes_sha256"] = contents.digest()
        elif "cubes_sha256" not in self._notes and contents.discard_changed():
            self._refuse([SCANS])
        digest = contents.digest()
        self._refuse([SCANS] if self._notes.setdefault("cubes_sha256", digest) != digest else [])

    def write(self) -> None:
        """Note what the run depends on, and write its cohort table."""
        write_json(self.run.root / "run.json", self._notes)
        with self.run.files.updating() as stage:
            write_table(stage / COHORT, self._rows)

    def withdraw(self, models: Sequence[str]) -> None:
        """Delete the bundles of `models` and of their combinations, and the call's others that no finished one needs.

        Checkpoints stay.
        """
        finished = [name for name in models_in(self.run.root) if (self.run.bundle(name) / CALIBRATION).exists()]
        models = [*models, *(name for name in finished if {*Bundle.read(self.run.bundle(name)).parts} & {*models})]
        kept = set(finished) - set(models)
        for name in set(self.sources) - (kept and {*kept, "outline"}) | set(models):
            for fold in self._folds:
                if self.run.bundle_files(name, fold).record.exists():
                    self.run.bundle_files(name, fold).remove()
            if "start" not in self._notes["models"].get(name, {}):
                self._notes["models"].pop(name, None)
        with self.run.files.replacing() as stage:
            for name in (COHORT, OUT_OF_FOLD):
                (stage / name).write_bytes((self.run.root / name).read_bytes())
        self.write()

    def _check_recipes(self) -> None:
        notes, cohort = self._notes, hashlib.sha256(repr(self._rows).encode()).hexdigest()
        self._refuse(["the cohort's table or folds"] if notes["models"] and notes["cohort_sha256"] != cohort else [])
        notes["cohort_sha256"], dependencies = cohort, notes.setdefault("dependencies", {})
        for name, source in self.sources.items():
            options = _options(source, self.recipe, name in self.trained)
            known = name in notes["models"]
            self._refuse([f"{name}: {key}" for key in changed(notes["models"].setdefault(name, options), options)])
            if name in self.trained:
                job = Job(name, source.root, None)
                config = load_config(configs_of(job, self.recipe), arguments_of(job, self.recipe, self.run))
                now = dependencies_of(config) | {BACKGROUND: _background(config)}
                changes = self._changed_since_unrecorded(name, config) if known and name not in dependencies else []
                self._refuse([f"{name}: {key}" for key in changes + changed(dependencies.setdefault(name, now), now)])

    def _changed_since_unrecorded(self, model: str, config: Config) -> list[str]:
        """Where version 0.1.0 finished no fold, each job decides on its own checkpoint."""
        for fold in (fold for fold in self._folds if self.run.is_trained(model, fold)):
            trained, stated = self.run.bundle(model, fold), ["epochs"] if self.recipe.epochs else []
            changes = changed_since_unrecorded(config, trained, trained / WEIGHTS, but=stated)
            checkpoint = trained.parent / "checkpoints" / f"{trained.name}.pt"
            if "background" in config and checkpoint.exists() and self.run.cohort.exists():
                data = CohortData(config["cohort"], fold, *(config[key] for key in _DATA_KEYS))
                changes += [BACKGROUND] if data.digest != read_checkpoint(checkpoint)["recipe"]["data"] else []
            return changes
        return []

    def _adopt_unrecorded(self) -> None:
        """Record the files of a run that version 0.1.0 began."""
        notes = read_notes(self.run)
        if "dependencies" in notes:
            return
        paths = {name: path for name in _SIGNATURES if (path := self.run.root / name).is_file()}
        self.run.files.adopt(name for name, path in paths.items() if _SIGNATURES[name] in path.read_bytes())
        for name in notes["models"]:
            for fold in (fold for fold in self._folds if self.run.bundle(name, fold).is_dir()):
                self.run.bundle_files(name, fold).adopt(bundle_paths(self.run.bundle(name).name))

    def _check_files(self, notes: dict[str, Any]) -> None:
        self.run.files.check((COHORT, OUT_OF_FOLD, FIGURES) if self.sources else ())
        for name in (name for name in self.sources if name not in notes["models"]):
            for fold in self._folds:
                bundle, log = self.run.bundle(name, fold), f"logs/{name}.txt"
                self._refuse([f"{bundle} is not this run's"] if (bundle / METADATA).exists() else [])
                self.run.bundle_files(name, fold).check([*bundle_paths(bundle.name), log])

    def _refuse(self, changes: Sequence[str]) -> None:
        if changes:
            raise InputError(
                f"{self.run.root} holds a run with another cohort or other settings ({', '.join(changes)}). "
                "Choose another folder."
            )


def _options(source: Bundle, recipe: Recipe, trained: bool) -> dict[str, Any]:
    version = _SAME_WEIGHTS.get(source.metadata["version"], source.metadata["version"])
    if not trained:
        return {"from": version}
    start = {"from": version} if recipe.start == "fine-tune" else {}
    return {"start": recipe.start, "preset": recipe.preset, "epochs": recipe.epochs, **start}


def _background(config: Config) -> str:
    marks = read_cohort(config["background"]) if config.get("background") else []
    examples = cut_background(marks, size=config["settings"]["cube_size"], spacing=config["settings"]["spacing"])
    # A place is left out of the folds that hold its patient out.
    return hashlib.sha256(repr(([mark.patient_id for mark in marks], background_digest(examples))).encode()).hexdigest()


def _row(case: Case, fold: int) -> dict[str, Any]:
    mark = case.mark
    paths = {"image": str(mark.path.resolve()), "mask": str(mark.mask.resolve()) if mark.mask else ""}
    label = {} if case.malignant is None else {"malignant": int(case.malignant)}
    return {name: cell for name, cell in case.record.cells.items() if name} | paths | {"fold": int(fold)} | label

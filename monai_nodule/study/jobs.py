"""One network's training, as a process of MONAI's own bundle command."""

from __future__ import annotations

import os
import subprocess
import sys

from monai_nodule.errors import InputError
from monai_nodule.scoring.bundles import PREFIX, SHIPPED
from monai_nodule.study.run_folder import Recipe, RunFolder


def run_bundle(model: str, fold: int | None, recipe: Recipe, run: RunFolder, jobs: int) -> None:
    """Trains without `fold`, on its share of the cores among `jobs`."""
    bundle, title = SHIPPED / f"{PREFIX}{model}", f"{model}, {'all folds' if fold is None else f'fold {fold}'}"
    configs = [bundle / "configs" / "train.json", bundle / "configs" / f"{recipe.preset}.json"]
    arguments = {
        "config_file": [str(config) for config in configs if config.exists()],
        "bundle_root": str(bundle),
        "cohort": str(recipe.cohort.absolute()),
        "background": str(recipe.background.absolute()) if recipe.background and model == "outline" else None,
        "output_dir": str(run.of_fold(fold).absolute()),
        "fold": fold,
        "folds": recipe.folds,
        "epochs": recipe.epochs,
    }
    command = [sys.executable, "-m", "monai.bundle", "run"]
    command += [f"--{name}={value!r}" for name, value in arguments.items() if value is not None]
    threads = {"OMP_NUM_THREADS": str(max((os.cpu_count() or 1) // jobs, 1))}
    log = run.of_fold(fold) / "logs" / f"{model}.txt"
    log.parent.mkdir(parents=True, exist_ok=True)
    line = ""
    with (
        log.open("a", encoding="utf-8") as file,
        subprocess.Popen(
            command, env=threads | dict(os.environ), stdout=file, stderr=subprocess.PIPE, text=True
        ) as process,
    ):
        for line in process.stderr or ():
            print(line, end="", file=file, flush=True)
            if line.startswith(("Epoch", "Resuming")):
                print(f"{title}: {line}", end="", file=sys.stderr, flush=True)
    if process.returncode:
        raise InputError(f"Training stopped ({title}): {line.strip().removeprefix('Error: ')} The log is {log}.")

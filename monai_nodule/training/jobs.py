"""Runs bundles' training configs side by side, in workers that import MONAI once; under `torchrun`, one a rank."""

from __future__ import annotations

import gc
import io
import multiprocessing
import os
import sys
import threading
import traceback
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import redirect_stderr
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TextIO

from joblib import cpu_count

from monai_nodule import ranks
from monai_nodule.errors import InputError
from monai_nodule.optional import leave_out_monais_extras
from monai_nodule.training.run_folder import Recipe, RunFolder


@dataclass(frozen=True)
class Job:
    """Trains the bundle at `source` without `fold`. An `overlay` changes its config."""

    name: str
    source: Path
    fold: int | None
    overlay: Path | None = None


def run_jobs(jobs: Sequence[Job], recipe: Recipe, run: RunFolder, at_once: int) -> None:
    """Train each job, `at_once` at a time. Under the device `auto`, what fails on a GPU carries on on the CPU."""
    if not jobs:
        return
    # Workers import this module, and must set themselves up before they import MONAI.
    from monai_nodule.bundle.dependencies import load_config
    from monai_nodule.bundle.distributed import own_device

    device = recipe.device
    if device == "auto":
        pinned = str(load_config(configs_of(jobs[0], recipe), {}).get("device"))
        device = own_device().type if pinned.startswith("$") else pinned
    try:
        _run_in_pool(jobs, replace(recipe, device=device), run, at_once)
    except _CrashError as crash:
        # One rank can't leave its GPU while the others wait for it on theirs.
        if device == "cpu" or recipe.device != "auto" or ranks.world_size() > 1:
            raise
        print(f"{crash} That was on the GPU; carrying on on the CPU.", file=sys.stderr)
        _run_in_pool(jobs, replace(recipe, device="cpu"), run, at_once)


class _CrashError(InputError):
    """Training that broke down, as opposed to one that refused its input."""


def _run_in_pool(jobs: Sequence[Job], recipe: Recipe, run: RunFolder, at_once: int) -> None:
    at_once = 1 if ranks.world_size() > 1 else min(at_once, len(jobs))
    setup = max(cpu_count() // at_once, 1), recipe.device
    with ProcessPoolExecutor(at_once, multiprocessing.get_context("spawn"), _start_worker, setup) as pool:
        try:
            list(pool.map(_run, jobs, [recipe] * len(jobs), [run] * len(jobs)))
        except BrokenExecutor:
            raise _CrashError(
                "Training was killed, perhaps for lack of memory. Run it again with fewer --jobs."
            ) from None


def configs_of(job: Job, recipe: Recipe) -> list[str]:
    """Return the job's config files, each of which overrides those before it."""
    configs = (job.source / "configs" / "train.json", job.source / "configs" / f"{recipe.preset}.json", job.overlay)
    return [str(config) for config in configs if config and config.exists()]


def arguments_of(job: Job, recipe: Recipe, run: RunFolder) -> dict[str, Any]:
    """Return the keys that the job sets in its config."""
    arguments = {
        "bundle_root": str(job.source),
        "dataset_dir": ".",
        "cohort": str(run.cohort),
        "cubes": str(run.root / "cubes"),
        "background": str(recipe.background) if recipe.background and job.name == "outline" else None,
        "output_dir": str(run.of_fold(job.fold)),
        "fold": job.fold,
        "folds": recipe.folds,
        "epochs": recipe.epochs,
        "fine_tune": recipe.start == "fine-tune",
    }
    return {key: value for key, value in arguments.items() if value is not None}


def _start_worker(threads: int, device: str) -> None:
    """A worker must not outlive a killed run, and go on writing its checkpoints."""

    def end_with(parent: Any) -> None:
        parent.join()
        os._exit(1)

    os.environ.setdefault("OMP_NUM_THREADS", str(threads))
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    leave_out_monais_extras()
    threading.Thread(target=end_with, args=(multiprocessing.parent_process(),), daemon=True).start()


def _run(job: Job, recipe: Recipe, run: RunFolder) -> None:
    title = f"{job.name}, {'all folds' if job.fold is None else f'fold {job.fold}'}"
    log = run.of_fold(job.fold) / "logs" / f"{job.name}{f'-rank-{ranks.rank()}' if ranks.rank() else ''}.txt"
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("a", encoding="utf-8") as file, redirect_stderr(_Log(file, title)):
        # MONAI's loggers hold on to standard output, which is for the result alone.
        os.dup2(file.fileno(), 1)
        try:
            from monai.bundle.scripts import run as run_bundle

            device = f"cuda:{ranks.local_rank()}" if recipe.device == "cuda" else recipe.device
            run_bundle(config_file=configs_of(job, recipe), device=device, **arguments_of(job, recipe, run))
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            cause = str(_first_cause(error)).removeprefix("Error: ")
            kind = InputError if isinstance(error, SystemExit) else _CrashError
            raise kind(f"Training stopped ({title}): {cause} The log is {log}.") from None
    gc.collect()


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.__cause__) if error.__cause__ else error


class _Log(io.StringIO):
    """Everything goes into the log, and the epochs to the terminal too."""

    def __init__(self, file: TextIO, title: str) -> None:
        super().__init__()
        self._file, self._title = file, title

    def write(self, text: str) -> int:
        if text.startswith(("Epoch", "Resuming")):
            print(f"{self._title}: {text}", file=sys.__stderr__, flush=True)
        if not self._file.closed:
            print(text, end="", file=self._file, flush=True)
        return len(text)

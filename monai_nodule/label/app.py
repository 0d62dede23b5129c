"""The MONAI Label app. Its checks are its own, so they hold under MONAI Label's stock launcher too."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any, NoReturn

from fastapi import HTTPException
from monailabel.interfaces.app import MONAILabelApp

from monai_nodule import __version__
from monai_nodule.errors import InputError
from monai_nodule.label.endpoints import replace_stock_handlers
from monai_nodule.label.sources import Sources
from monai_nodule.label.task import NoduleTask
from monai_nodule.points.point import Point
from monai_nodule.scans.phantom import DEMO_NODULES, phantom_scan
from monai_nodule.scans.scan import Scan
from monai_nodule.scoring.bundles import DEFAULT_MODEL, PREFIX, Bundle, scoring_models
from monai_nodule.scoring.chain import Chain, load_chain
from monai_nodule.scoring.runtime import resolve_device
from monai_nodule.scoring.scorer import Scorer


def _served_name(model: str) -> str:
    return PREFIX.rstrip("_") if model == DEFAULT_MODEL else f"{PREFIX}{model}"


class _NoDatastore:
    """`serve` mounts no route that lists, sends or stores a study, so it keeps no index of them."""

    def status(self) -> dict[str, Any]:
        return {"total": 0, "completed": 0, "label_tags": {}}


class NoduleApp(MONAILabelApp):  # type: ignore[misc]
    """`conf` may set `bundles`, `device`, `cache_mb` and `expiry_seconds`."""

    def __init__(self, app_dir: str, studies: str, conf: dict[str, Any]) -> None:
        # These log each request and each file's name, and a name may be a patient's.
        logging.getLogger("monailabel").setLevel(logging.WARNING)
        logging.getLogger("dicomweb_client").setLevel(logging.CRITICAL)
        self.device = resolve_device(conf.get("device", "auto"))
        self.sources = Sources(
            studies,
            cache_bytes=int(conf.get("cache_mb", 4096)) * 2**20,
            lifetime=float(conf.get("expiry_seconds", 3600)),
        )
        description = "Outline, size and suspicion score for a lung nodule, from one click. For research use."
        super().__init__(app_dir, studies, conf, name="monai-nodule", description=description, version=__version__)
        if conf.get("datastore", True):  # `serve` has routes of its own
            replace_stock_handlers()

    def init_infers(self) -> dict[str, NoduleTask]:
        """With a folder of bundles, only its models are served: a shipped one would pass for the user's."""
        folder = self.conf.get("bundles")
        models = list(scoring_models(folder))
        if not models:
            raise InputError(f"{folder} holds no bundle that gives a score.")
        chains: dict[Path, Chain] = {}

        def load_once(bundle: Bundle, device: str) -> Chain:
            if (root := bundle.root.resolve()) not in chains:
                chains[root] = load_chain(bundle, device)
            return chains[root]

        scorers = {model: Scorer(model, bundles=folder, device=self.device, load=load_once) for model in models}
        # A network's first run is its slowest, and no user should wait for it.
        scan = phantom_scan()
        for scorer in scorers.values():
            scorer.score(scan, [Point(lps=DEMO_NODULES[-1].lps)])
        return {_served_name(model): NoduleTask(scorer, self.sources.store.root) for model, scorer in scorers.items()}

    def init_datastore(self) -> Any:
        """Return MONAI Label's index of the studies, or an empty one under `serve`."""
        return super().init_datastore() if self.conf.get("datastore", True) else _NoDatastore()

    def info(self) -> dict[str, Any]:
        """Return MONAI Label's description of the app, with the device."""
        return {**super().info(), "device": self.device}

    def infer(self, request: dict[str, Any], datastore: Any = None) -> dict[str, Any]:
        """`image` is an open scan, or the name of one among the studies: never a path of the client's choosing."""
        with self.sources.request():
            task = self.task(request.get("model"))
            request = request | {"image": self._scan(request)}
            if (prior := request.get("prior")) is not None:
                if not isinstance(prior, dict) or not (prior.get("session_id") or prior.get("image")):
                    raise InputError("prior must be an object with session_id or image, and with points.")
                earlier = (
                    self.sources.by_session(str(prior["session_id"])) if prior.get("session_id") else self._scan(prior)
                )
                request["prior"] = prior | {"image": earlier}
            label, document = task(request)
        return {"label": label, "file": label, "tag": "original", "params": self._without_paths(document)}

    def _scan(self, request: dict[str, Any]) -> Scan:
        scan, series = request.get("image"), request.get("series")
        return (
            scan if isinstance(scan, Scan) else self.sources.by_name(str(scan), None if series is None else str(series))
        )

    def _without_paths(self, document: dict[str, Any]) -> dict[str, Any]:
        clean = self.sources.without_paths
        for nodule in document["nodules"]:
            nodule |= {
                "message": nodule["message"] and clean(nodule["message"]),
                "warnings": list(map(clean, nodule["warnings"])),
            }
        return document | ({"report": clean(document["report"])} if "report" in document else {})

    def task(self, model: Any) -> NoduleTask:
        """Return the task of the model with that name, or answer with a 404."""
        tasks: dict[str, NoduleTask] = self._infers
        if str(model) not in tasks:
            raise HTTPException(404, f"There is no such model. This server has {', '.join(tasks)}.")
        return tasks[model]

    def infer_wsi(self, request: Any, datastore: Any = None) -> NoReturn:
        """Answer with a 404: the app takes no whole-slide images and no batches."""
        raise HTTPException(404, "This app scores clicks on CT scans, through /infer.")

    batch_infer = infer_wsi

    def on_init_complete(self) -> None:
        """MONAI Label's own sessions and scheduled jobs aren't used."""

    def _load_sessions(self, load: bool = False) -> None:
        """See `Sources`."""

    def _download_dcmqi_tools(self) -> None:
        """Nothing here needs them, and the server downloads nothing on its own."""

"""A MONAI Label app in the stock style: its task loads and resamples the scan for each request."""

from __future__ import annotations

from typing import Any

from monailabel.interfaces.app import MONAILabelApp
from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType
from stock import StockPipeline

from monai_nodule.label.params import points_of


class StockTask(InferTask):
    def __init__(self) -> None:
        super().__init__(InferType.DEEPGROW, ["nodule"], 3, "stock")
        self.pipeline = StockPipeline()

    def is_valid(self) -> bool:
        return True

    def __call__(self, request: dict[str, Any]) -> tuple[None, dict[str, Any]]:
        return None, self.pipeline.score(request["image"], points_of(request)).to_dict()


class StockApp(MONAILabelApp):
    def init_infers(self) -> dict[str, InferTask]:
        return {"lung_nodule": StockTask()}

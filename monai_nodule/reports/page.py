"""One patient's result as a self-contained HTML page."""

from __future__ import annotations

from monai_nodule import __version__
from monai_nodule.reports import wording
from monai_nodule.reports.html import render
from monai_nodule.reports.pictures import Illustrator
from monai_nodule.scans.exam import Exam
from monai_nodule.scoring.explaining import probability_text
from monai_nodule.scoring.planes import FIELD_MM
from monai_nodule.scoring.result import Result


def as_html(result: Result, *, identified: bool = True) -> str:
    """Unless it is `identified`, the page holds no ID or date from the scans' headers."""
    pictures = Illustrator()
    shown = [(nodule, pictures(nodule), pictures(nodule.prior) if nodule.prior else []) for nodule in result.nodules]
    exams = pictures.exams if identified else dict.fromkeys(pictures.exams, Exam())
    (patient,) = result.patients
    header_ids = (exams[image].patient_id for image in patient.images if image in exams)
    return render(
        "monai_nodule.reports",
        "patient.html",
        result=result,
        patient=patient,
        patient_id=patient.patient_id or next(filter(None, header_ids), None),
        exams=exams,
        shown=shown,
        wording=wording,
        probability=probability_text,
        field=FIELD_MM,
        version=__version__,
    )

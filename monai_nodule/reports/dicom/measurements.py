"""The figures as a TID 1500 measurement report. What DICOM has no code for uses the private scheme 99MONAINODULE."""

from __future__ import annotations

from collections.abc import Sequence

import highdicom as hd
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code

from monai_nodule.reports.dicom.segmentation import LUNG, NODULE
from monai_nodule.reports.dicom.sources import EQUIPMENT, PRODUCT
from monai_nodule.reports.wording import in_words, printable, score_note, versions
from monai_nodule.scoring.nodule import Nodule
from monai_nodule.scoring.result import Model

_SCHEME = "99MONAINODULE"
_MM, _NO_UNITS = Code("mm", "UCUM", "mm"), Code("1", "UCUM", "no units")
_MEASUREMENTS = {
    "volume_mm3": (Code("118565006", "SCT", "Volume"), Code("mm3", "UCUM", "cubic millimeter")),
    "long_axis_mm": (Code("103339001", "SCT", "Long axis"), _MM),
    "short_axis_mm": (Code("103340004", "SCT", "Short axis"), _MM),
    "mean_diameter_mm": (Code("mean_diameter", _SCHEME, "Mean of long and short axis"), _MM),
    "solid_core_mm": (Code("solid_core", _SCHEME, "Mean diameter of solid core"), _MM),
    "mean_hu": (Code("112031", "DCM", "Attenuation Coefficient"), Code("[hnsf'U]", "UCUM", "Hounsfield unit")),
    "score": (Code("score", _SCHEME, "Suspicion score, for research use"), _NO_UNITS),
    "brock_risk": (Code("brock_risk", _SCHEME, "Brock risk of cancer"), _NO_UNITS),
}
_EVALUATIONS = {"verdict": "Verdict", "type": "Nodule type", "lung_rads": "Lung-RADS v2022 category"}
_NOT_GIVEN = Code("not_given", _SCHEME, "not given")
_COMMENT = Code("121106", "DCM", "Comment")
_CHEST_CT = Code("24627-2", "LN", "CT Chest")
_OBSERVER_UID = "2.25.118273406927164598213470913462098455317"
_SERIES_NUMBER = 9002


def measurement_report(
    nodules: Sequence[Nodule], seg: hd.seg.Segmentation, sources: Sequence[Dataset], model: Model
) -> sr.Comprehensive3DSR:
    """The report on nodules that come in the order of their segments.

    Viewers head their table with the first group's items, so all groups have the same items in the same order.
    An item that no nodule has is left out. A figure that only some have is text in all groups, because a numeric
    item without a value, though DICOM allows it, makes highdicom's reader fail on the whole report.
    """
    device = sr.DeviceObserverIdentifyingAttributes(_OBSERVER_UID, name=PRODUCT, model_name=versions(model))
    content = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=sr.ObserverContext(Code("121007", "DCM", "Device"), device)),
        procedure_reported=_CHEST_CT,
        imaging_measurements=[_group(nodules, number, seg, model) for number in range(1, len(nodules) + 1)],
    )
    return sr.Comprehensive3DSR(
        [*sources, seg],
        content,
        series_instance_uid=hd.UID(),
        series_number=_SERIES_NUMBER,
        sop_instance_uid=hd.UID(),
        series_description="Nodule measurements, unverified, for research use",
        is_complete=False,
        is_final=False,
        is_verified=False,
        **EQUIPMENT,
    )


def _group(
    nodules: Sequence[Nodule], number: int, seg: hd.seg.Segmentation, model: Model
) -> sr.VolumetricROIMeasurementsAndQualitativeEvaluations:
    nodule, segment = nodules[number - 1], seg.get_segment_description(number)
    counts = {key: sum(getattr(other, key) is not None for other in nodules) for key in _MEASUREMENTS | _EVALUATIONS}
    group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(segment.tracking_uid, segment.tracking_id),
        referenced_segment=sr.ReferencedSegment(
            seg.SOPClassUID,
            seg.SOPInstanceUID,
            number,
            source_series=sr.SourceSeriesForSegmentation(seg.ReferencedSeriesSequence[0].SeriesInstanceUID),
        ),
        finding_type=NODULE,
        finding_sites=[sr.FindingSite(LUNG)],
        measurements=[
            sr.Measurement(name, getattr(nodule, key), unit)
            for key, (name, unit) in _MEASUREMENTS.items()
            if counts[key] == len(nodules)
        ],
        qualitative_evaluations=[
            sr.QualitativeEvaluation(Code(key, _SCHEME, title), _coded(getattr(nodule, key)))
            for key, title in _EVALUATIONS.items()
            if counts[key]
        ],
    )
    notes = (nodule.explanation, nodule.growth.summary if nodule.growth else None, *nodule.warnings, *nodule.advice)
    texts = [
        (name, _figure_as_text(getattr(nodule, key), unit))
        for key, (name, unit) in _MEASUREMENTS.items()
        if 0 < counts[key] < len(nodules)
    ]
    for name, text in (*texts, (_COMMENT, printable(" ".join(filter(None, (*notes, score_note(model))))))):
        group[0].ContentSequence.append(sr.TextContentItem(name, text, sr.RelationshipTypeValues.CONTAINS))
    return group


def _coded(value: str | None) -> Code:
    return Code(value.replace(" or ", "/"), _SCHEME, in_words(value)) if value else _NOT_GIVEN


def _figure_as_text(value: float | None, unit: Code) -> str:
    if value is None:
        return _NOT_GIVEN.meaning
    return str(value) if unit == _NO_UNITS else f"{value} {unit.meaning}"

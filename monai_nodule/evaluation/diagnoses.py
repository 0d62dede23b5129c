"""Reads the cohort's free-text column `diagnosis` as cancer, no cancer, or unclear."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monai_nodule.arrays import Floats
from monai_nodule.cohorts.labels import Case
from monai_nodule.evaluation.rules import by_patient

# These say something only as a whole cell: primary tuberculosis is no cancer.
_ANSWERS = dict.fromkeys(("yes", "true", "positive", "primary", "secondary"), True) | dict.fromkeys(
    ("no", "false", "negative"), False
)
_CANCER = (
    r"malignan(?:t|cy|cies)|cancer(?:s|ous)?|\w*carcinomas?|\w*sarcomas?|carcinoids?|lymphomas?|melanomas?"
    r"|mesotheliomas?|metasta(?:sis|ses|tic)|n?sclc|scc|luad|lusc"
)
_BENIGN = (
    r"benign|hamartomas?|granulomas?|granulomatous|tuberculomas?|tuberculosis|sarcoidosis|histoplasmosis"
    r"|coccidioidomycosis|cryptococcosis|aspergillomas?|pneumonia|infection|infectious|inflammation|inflammatory"
    r"|abscess|scar|scarring|fibrosis|atelectasis|lipomas?|chondromas?|pneumocytomas?|ha?emangiomas?"
    r"|intrapulmonary lymph node"
)
_NOT = r"(?:no evidence of|negative for|free of|no|not|non) ?"
_NO_CANCER = rf"{_NOT}(?:malignan(?:t|cy)|cancer(?:ous)?)|cancer free"
_NO_SPREAD = rf"non ?metastatic|{_NOT}metastas[ie]s"
# Words that neither hedge nor negate. Any word that this module doesn't know might, so it makes a cell unclear.
_NEUTRAL = (
    r"(?:non ?)?small cell|squamous|large|cell|neuroendocrine|adenoid cystic|in situ|minimally|invasive|lepidic"
    r"|acinar|papillary|(?:non ?)?mucinous|a?typical|primary|secondary|lung|pulmonary|bronchial|bronchogenic"
    r"|bronchioloalveolar|breast|colon|colorectal|rectal|renal|prostate|thyroid|nodules?|lesions?|tumou?rs?|neoplasm"
    r"|disease|calcified|chondroid|organi[sz]ing|sclerosing|fungal|chronic|(?:non ?)?(?:necroti[sz]ing|caseating)"
    r"|biopsy|proven|confirmed|(?:well|moderately|poorly) differentiated|stage (?:[0-4]|iv|i{1,3})[abc]?[1-3]?"
    r"|or(?= non ?malignant)|of|the|from"
)
_TERM = re.compile(rf"\b(?:(?P<benign>{_NO_CANCER}|{_BENIGN})|{_NO_SPREAD}|(?P<cancer>{_CANCER})|{_NEUTRAL})\b")
_NUMBER = re.compile(r"[0-9]+(?:\.0*)?")


@dataclass(frozen=True)
class Diagnoses:
    """The patients' diagnoses. A diagnosis doesn't say which of a patient's nodules it concerns.

    Attributes:
        cancer: for each patient, in order of first appearance: 1, 0, or NaN if not given or unclear.
        unclear: how many patients are NaN although the table says something of them.
    """

    cancer: Floats
    unclear: int


def patient_diagnoses(cases: Sequence[Case]) -> Diagnoses:
    """Return each patient's diagnosis: cancer if any row says so, else unclear if any row is, else no cancer."""
    texts = [case.record.text("diagnosis") for case in cases]
    # Among other numbers, 0 and 1 are codes: in LIDC-IDRI's, 0 is unknown and 1 benign.
    coded = any(float(text) > 1 for text in texts if _NUMBER.fullmatch(text))
    answers = [None if coded and _NUMBER.fullmatch(text) else is_cancer(text) for text in texts]
    ranked = [{False: 0, None: 0.5, True: 1}[answer] for answer in answers]
    worst = by_patient(cases, np.where([bool(text) for text in texts], ranked, np.nan))
    return Diagnoses(np.where(worst == 0.5, np.nan, worst), int((worst == 0.5).sum()))


def is_cancer(diagnosis: str) -> bool | None:
    """Return whether a diagnosis states a cancer; None if it is hedged, mixed or in unknown words."""
    if _NUMBER.fullmatch(diagnosis):
        return {0.0: False, 1.0: True}.get(float(diagnosis))
    # A minus at the end, as in "cancer (-)", is no hyphen.
    if re.search(r"-\W*$", diagnosis):
        return None
    text = " ".join(re.sub(r"[-_,;:.()]", " ", diagnosis.casefold()).split())
    if text in _ANSWERS:
        return _ANSWERS[text]
    if _TERM.sub("", text).strip():
        return None
    stated = {term.lastgroup == "cancer" for term in _TERM.finditer(text) if term.lastgroup}
    return stated.pop() if len(stated) == 1 else None

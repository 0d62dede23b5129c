from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.results import rows_of

from monai_nodule.cli.main import main
from monai_nodule.evaluation.diagnoses import is_cancer, patient_diagnoses
from monai_nodule.tables import write_table

CANCER = [
    *("1", "1.0", "Yes", "primary", "metastatic", "Malignant", "NSCLC", "Non-small cell lung cancer"),
    *("invasive adenocarcinoma, stage IA2", "squamous cell carcinoma", "metastasis from colon", "typical carcinoid"),
    *("malignant, primary lung cancer", "adenocarcinoma, no metastasis", "non-metastatic lung cancer"),
]
BENIGN = [
    *("0", "false", "hamartoma", "Benign", "granuloma", "non-malignant", "nonmalignant", "no cancer", "cancer-free"),
    *("negative for malignancy", "primary tuberculosis", "sarcoidosis", "benign or non-malignant disease"),
    "organizing pneumonia",
]
UNCLEAR = [
    *("unknown", "n/a", "2", "-1", "0.5", "pending", "not benign", "cancer?", "benign or malignant", "cancer (-)"),
    *("benign, malignant", "no metastasis", "lung nodule", "atypical", "gutartig", "cancer: no", "premalignant"),
    *("no metastatic lung cancer", "not adenocarcinoma", "no malignant melanoma"),
]


@pytest.mark.parametrize(("texts", "expected"), [(CANCER, True), (BENIGN, False), (UNCLEAR, None)])
def test_what_a_diagnosis_states(texts, expected):
    assert {text: is_cancer(text) for text in texts} == dict.fromkeys(texts, expected)


@given(
    st.sampled_from(CANCER + BENIGN),
    st.sampled_from(["suspected {}", "possible {}", "rule out {}", "history of {}", "{} unlikely", "{} excluded"]),
)
def test_a_hedged_diagnosis_is_unclear(text, hedge):
    assert is_cancer(hedge.format(text)) is None


def diagnoses_of(*patients):
    return patient_diagnoses(
        [
            SimpleNamespace(
                mark=SimpleNamespace(patient_id=number), record=SimpleNamespace(text={"diagnosis": text}.get)
            )
            for number, texts in enumerate(patients)
            for text in texts
        ]
    )


def test_a_patients_rows_are_read_together():
    found = diagnoses_of(["", "0"], ["benign", "pending"], ["pending", "1"], [""])
    assert np.array_equal(found.cancer, [0, np.nan, 1, np.nan], equal_nan=True) and found.unclear == 1


def test_numbers_on_another_scale_than_0_and_1_are_unclear():
    found = diagnoses_of(["0"], ["1"], ["3"], ["hamartoma"])
    assert np.array_equal(found.cancer, [np.nan] * 3 + [0], equal_nan=True) and found.unclear == 3


def test_other_words_give_the_same_auc_and_unclear_ones_are_counted(data, tmp_path, capsys):
    docs, rows = Path(__file__).parents[2] / "docs", rows_of(data / "cubes" / "nodules.csv")
    words = {"benign": "hamartoma", "primary": "adenocarcinoma", "metastatic": "1", "": ""}
    rows = [row | {"diagnosis": words[row["diagnosis"]]} for row in rows]
    write_table(tmp_path / "cohort.csv", [rows[0] | {"diagnosis": "pending"}, *rows[1:]])
    assert main(["figures", str(tmp_path / "cohort.csv"), str(docs / "out_of_fold.csv")]) == 0
    auc, count = (line for line in capsys.readouterr().out.splitlines() if "diagnos" in line)
    assert auc in (docs / "results.md").read_text() and count.endswith("unclear diagnosis | 1 | 1 | 1 | 1 |")

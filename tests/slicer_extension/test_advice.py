import sys
from itertools import product
from types import SimpleNamespace

import pytest
import slicer
from support.scans import CALCIFIED, LARGE, SMALL

from monai_nodule import Facts, Point, Prior, open_scan
from monai_nodule.clinical import facts
from monai_nodule.scans.exam import Exam
from monai_nodule.scans.nifti import nifti_bytes
from monai_nodule.scans.phantom import DrawnNodule, chest_phantom
from monai_nodule.scoring.explaining import probability_text
from monai_nodule.scoring.nodule import Nodule
from monai_nodule.scoring.patients import Patient
from monai_nodule.tables import as_text


@pytest.fixture(scope="module")
def earlier_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("earlier") / "earlier.nii"
    path.write_bytes(nifti_bytes(*chest_phantom([DrawnNodule("", LARGE.position, 11)])))
    return path


@pytest.fixture
def tag(monkeypatch):
    """Gives a volume DICOM tags, as Slicer's database would."""
    tags = {}
    database = SimpleNamespace(instanceValue=lambda uid, tag: tags[uid].get(tag, ""))
    monkeypatch.setattr(slicer, "dicomDatabase", database, raising=False)

    def tag(volume, values):
        tags[volume.GetID()] = values
        volume.SetAttribute("DICOM.instanceUIDs", volume.GetID())

    return tag


def test_the_fields_give_the_python_apis_advice_and_it_is_saved_with_the_scene(user, scorer, phantom_file, tmp_path):
    user.load(phantom_file)
    user.click(LARGE.position)
    user.click(SMALL.position)
    assert [row[-1] for row in user.table()] == ["", ""] and "Lung-RADS" not in user.panel.patient.text
    patient = {
        "setting": "baseline",
        "age": 70,
        "sex": "female",
        "family_history": "yes",
        "emphysema": "no",
        "nodule_count": 2,
    }
    nodule = {"nodule_type": "non-solid", "upper_lobe": "yes", "spiculated": "no"}
    user.state(**patient, **nodule)
    expected = scorer.score(open_scan(phantom_file), [LARGE, SMALL.with_facts(Facts(**nodule))], facts=Facts(**patient))
    assert [row[-2:] for row in user.table()] == [["solid", "4B"], ["non-solid", "2"]]
    assert "Lung-RADS 4B: diagnostic work-up" in user.panel.patient.text
    assert user.panel.details.text.splitlines()[2:] == list(expected.nodules[1].advice)
    assert "Brock risk of cancer" in user.panel.details.text

    before = user.table(), user.panel.patient.text
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    user.module.connection.lose("Not connected.")
    slicer.mrmlScene.Clear()
    assert user.table() == [] and user.panel.patient_form.fields["setting"].currentText == ""
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    assert (user.table(), user.panel.patient.text) == before
    user.state(setting="incidental")
    assert [row[1] for row in user.table()] == ["not scored"] * 2 and "Lung-RADS" not in user.panel.patient.text
    user.state(setting="baseline")
    assert user.table() == before[0]


def test_a_new_point_inherits_nothing_from_a_deleted_one(user, phantom_file):
    user.load(phantom_file)
    user.click(SMALL.position)
    user.state(setting="baseline", benign_sign="fat")
    assert user.table()[0][-1] == "1"
    user.logic.points().RemoveAllControlPoints()
    user.wait()
    user.click(LARGE.position)
    assert user.table()[0][-1] == "4B"


def test_growth_since_a_prior_and_the_report(user, server, scorer, phantom_file, earlier_file, tmp_path):
    prior = user.load(earlier_file, "Earlier")
    user.click(LARGE.position).SetNthControlPointLabel(0, "<b>Doe</b>")
    user.load(phantom_file)
    user.click(LARGE.position).SetNthControlPointLabel(0, "<b>Doe</b>")
    user.panel.prior.choose(prior)
    assert user.table()[0][1] == "not scored" and "Fill in the days" in user.panel.notes.text
    user.state(days=180, setting="follow-up")
    point = Point("a", lps=LARGE.position)
    (expected,) = scorer.score(
        open_scan(phantom_file), [point], prior=Prior(open_scan(earlier_file), [point], 180)
    ).nodules
    assert expected.growth.trend == "growing" and expected.growth.summary in user.panel.details.text

    sys.modules["qt"].QFileDialog.chosen = str(tmp_path / "report.html")
    user.panel.report.click()
    user.wait()
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;Doe&lt;/b&gt;" in page and "<b>" not in page and page.count("<svg") == 6
    assert "Doe" not in str(user.logic._question.params(user.logic._question.places))


def test_dicom_gives_the_days_and_the_age_and_refuses_another_patient(user, tag, phantom_file, earlier_file):
    prior = user.load(earlier_file, "Earlier")
    user.click(LARGE.position)
    tag(prior, {"0010,0020": "A", "0008,0020": "20240101"})
    volume = user.load(phantom_file)
    tag(volume, {"0010,0020": "A", "0008,0020": "20240301", "0010,1010": "011Y"})
    user.click(LARGE.position)
    user.panel.prior.choose(prior)
    user.wait()
    assert "in 60 days" in user.panel.details.text and "child" in user.panel.notes.text
    for tags, cause in [({"0010,0020": "B"}, "different patient"), ({"0008,0020": "20240301"}, "no earlier one")]:
        tag(prior, tags)
        user.logic.update()
        assert user.table()[0][1] == "not scored" and cause in user.panel.notes.text


def test_what_the_extension_repeats_of_the_package_is_in_step(slicer_app, tag, tmp_path):
    """It can't import the package, and a saved scene must need no server."""
    from LungNoduleScoreLib import exams, rows, statements

    for verdicts in product(("low_suspicion", "uncertain", "suspicious", None), repeat=2):
        nodules = [Nodule(name="", image="", status="scored", verdict=verdict) for verdict in verdicts]
        shown = [rows.Row("", "", (), [], nodule.to_dict(), None) for nodule in nodules]
        assert f": {Patient.of(nodules).verdict.replace('_', ' ')} (" in rows.patient_verdict(shown)
    fields = statements.OF_THE_PATIENT | statements.OF_A_NODULE
    assert (set(fields), set(statements.OF_THE_PATIENT)) == (set(facts.NAMES), set(facts.OF_THE_PATIENT))
    assert {name: kind for name, (_, kind) in fields.items() if name in facts.CHOICES} == facts.CHOICES
    assert all(rows._probability(value) == probability_text(value) for value in (0, 0.009, 0.01, 0.555, 0.99, 0.991))
    assert all(as_text(f"{start}x").startswith("'") for start in rows._FORMULA_STARTS)
    volume = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")
    ages, births = ("065Y", "018M", "000Y", "999Y", "7", ""), ("20150601", "2023.12.01", "19000101", "20240301", "")
    for age, born in product(ages, births):
        tag(volume, {"0010,1010": age, "0010,0030": born, "0008,0022": "20240301"})
        header = {"PatientAge": age, "PatientBirthDate": born, "AcquisitionDate": "20240301"}
        assert exams.age_and_sex(volume).get("age") == Exam.of_dicom(header).age
    slicer.mrmlScene.RemoveNode(volume)


def compare_with_an_earlier_scan(user, phantom_file, earlier_file, *more):
    """Returns the prior's volume and points. A third scan with points is there for a selector to fall on."""
    user.load(earlier_file, "Another")
    user.click(LARGE.position)
    prior = user.load(earlier_file, "Earlier")
    for point in (LARGE, *more):
        points = user.click(point.position)
    user.load(phantom_file)
    user.click(LARGE.position)
    user.panel.prior.choose(prior)
    user.state(days=180)
    assert "Growing" in user.panel.details.text
    return prior, points


@pytest.mark.parametrize("deleted", [0, 1], ids=["volume", "points"])
def test_no_neighbour_takes_the_place_of_a_deleted_prior(user, phantom_file, earlier_file, deleted):
    slicer.mrmlScene.RemoveNode(compare_with_an_earlier_scan(user, phantom_file, earlier_file)[deleted])
    user.wait()
    assert user.logic.prior[deleted] is None and "Growing" not in user.panel.details.text


def test_a_later_prior_needs_the_dates_to_be_ignored(user, tag, phantom_file, earlier_file):
    prior, _ = compare_with_an_earlier_scan(user, phantom_file, earlier_file)
    tag(prior, {"0008,0020": "20250101"})
    tag(user.logic.volume, {"0008,0021": "20240101"})
    user.logic.update()
    assert user.table()[0][1] == "not scored" and "is the later scan" in user.panel.notes.text
    user.state(ignore_dates="yes")
    assert "in 180 days" in user.panel.details.text


def test_a_nodule_of_the_prior_alone_leaves_the_patient_incomplete(user, phantom_file):
    prior = user.load(phantom_file, "Earlier")
    user.click(CALCIFIED.position)
    user.click(SMALL.position)
    today = user.load(phantom_file)
    user.click(CALCIFIED.position)
    user.panel.prior.choose(prior)
    user.state(days=365)
    assert "Patient: incomplete" in user.panel.patient.text and "Look for 'N2' " in user.panel.patient.text
    user.panel.selector.choose(prior)
    user.wait()
    user.panel.table.selectRow(1)
    user.state(resolved="yes")
    user.panel.selector.choose(today)
    user.wait()
    assert "Patient: low suspicion" in user.panel.patient.text


def test_a_birth_date_gives_a_child_the_same_safeguard(user, tag, phantom_file):
    tag(user.load(phantom_file), {"0010,0030": "20150601", "0008,0020": "20240301"})
    user.click(LARGE.position)
    user.state(setting="baseline")
    assert user.table()[0][-1] == "" and "child" in user.panel.notes.text


def test_a_volume_is_not_measured_without_its_acquisition_transform(user, phantom_file):
    volume = user.load(phantom_file)
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode", "CT acquisition transform")
    volume.SetAndObserveTransformNodeID(transform.GetID())
    user.click(LARGE.position)
    assert user.table()[0][1] == "not scored" and "Harden" in user.panel.notes.text
    volume.HardenTransform()
    assert user.table()[0][1] == "suspicious"

import json
import os
import signal
import sys
from itertools import product
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import requests
import slicer
import vtk
from support.odd_scans import NODULE
from support.results import rows_of
from support.scans import CALCIFIED, LARGE, SMALL
from support.server import serving, wait_until

from monai_nodule import Point, open_scan, read_points
from monai_nodule.scans.masks import open_mask


def nodes(user):
    from LungNoduleScoreLib.nodes import Nodes

    return Nodes(user.logic.volume)


def outline_voxels(user):
    """Each segment's voxels as world LPS positions."""
    node, found = nodes(user).outlines, []
    for segment_id in node.GetSegmentation().GetSegmentIDs():
        image, matrix = slicer.vtkOrientedImageData(), vtk.vtkMatrix4x4()
        slicer.vtkSlicerSegmentationsModuleLogic.GetSegmentBinaryLabelmapRepresentation(node, segment_id, image, True)
        image.GetImageToWorldMatrix(matrix)
        values = vtk.util.numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()).reshape(
            image.GetDimensions(), order="F"
        )
        affine = slicer.util.arrayFromVTKMatrix(matrix)
        values = values == node.GetSegmentation().GetSegment(segment_id).GetLabelValue()
        found.append(((np.argwhere(values) + image.GetExtent()[::2]) @ affine[:3, :3].T + affine[:3, 3]) * [-1, -1, 1])
    return found


def visible_labels():
    lists = [node for node in slicer.util.getNodesByClass("vtkMRMLMarkupsFiducialNode") if node.GetDisplayVisibility()]
    shown = [node for node in lists if node.GetDisplayNode().GetPointLabelsVisibility()]
    return sorted(node.GetNthControlPointLabel(i) for node in shown for i in range(node.GetNumberOfControlPoints()))


def test_three_clicks_give_the_command_lines_scores_and_the_radiologists_outlines(user, data, lidc, scorer):
    user.load(data / "scans" / "LIDC-IDRI-0003")
    points = read_points(data / "points" / "slicer-lps.mrk.json")
    for point in points:
        user.click(point.position)
        user.wait()
    expected = scorer.score(lidc, points).nodules
    assert [row.nodule["score"] for row in user.logic.rows] == pytest.approx(
        [nodule.score for nodule in expected], abs=1e-3
    )
    assert [row[:2] for row in user.table()] == [
        [f"N{n}", nodule.verdict.replace("_", " ")] for n, nodule in enumerate(expected, 1)
    ]
    assert user.panel.patient.text.startswith("Patient: suspicious (the worst of 3")
    assert "not the probability of cancer" in user.panel.meaning.text and "research use" in user.panel.meaning.text
    for name, own in zip(("0003-2", "0003-3", "0003-4"), outline_voxels(user), strict=True):
        theirs = open_mask(data / "scans" / "cubes" / "masks" / f"{name}.nii.gz")[1]
        own, theirs = ({tuple(voxel) for voxel in np.rint(voxels)} for voxels in (own, theirs))
        assert 2 * len(own & theirs) / (len(own) + len(theirs)) > 0.75


def test_the_answer_shows_in_label_colour_and_3d_and_a_row_jumps_to_it(user, phantom_file):
    user.load(phantom_file)
    for lps in (SMALL.position, LARGE.position, (-70, -30, 35)):
        user.click(lps)
    small, large, miss = user.table()
    assert visible_labels() == [
        f"N1: low suspicion {small[2]}",
        f"N2: suspicious {large[2]}",
        "N3: not scored: no nodule",
    ]
    assert miss[1:3] == ["not scored: no nodule", ""] and "N3: No nodule could be outlined" in user.panel.notes.text
    red, green, blue = nodes(user).badges("low_suspicion").GetDisplayNode().GetSelectedColor()
    assert blue > green > red
    segmentation = nodes(user).outlines.GetSegmentation()
    assert (
        segmentation.GetNthSegment(1).GetColor() == nodes(user).badges("suspicious").GetDisplayNode().GetSelectedColor()
    )
    assert segmentation.GetNthSegment(1).GetRepresentation("Closed surface").GetNumberOfPoints() > 100
    user.panel.table.selectRow(1)
    lengths = [line.GetLineLengthWorld() for line in nodes(user).calipers()]
    assert lengths == pytest.approx([float(size) for size in large[5].split(" x ")], abs=0.1)
    user.panel.table.cellClicked._signal.emit(1, 0)
    assert slicer.mrmlScene.GetNodeByID("vtkMRMLSliceNodeRed").GetSliceOffset() == pytest.approx(
        user.logic.rows[1].nodule["long_axis_lps"][0][2]
    )


def test_moving_rescores_a_late_reply_is_dropped_and_deleting_removes(user, server, phantom_file):
    user.load(phantom_file)
    os.kill(server.process.pid, signal.SIGSTOP)
    try:
        points = user.click(SMALL.position)
        user.wait(lambda: user.logic.rows)
        assert user.panel.table.item(0, 1).text() == "scoring"
        points.SetNthControlPointPosition(0, -68, -10, 10)
    finally:
        os.kill(server.process.pid, signal.SIGCONT)
    seen = []
    user.logic.listeners.append(lambda: seen.extend(row.verdict for row in user.logic.rows))
    assert user.table()[0][1] == "suspicious" and "low_suspicion" not in seen
    assert [voxels.mean(axis=0) for voxels in outline_voxels(user)] == [pytest.approx(LARGE.position, abs=1)]

    user.panel.table.selectRow(0)
    user.panel.remove.click()
    assert (user.table(), outline_voxels(user), visible_labels()) == ([], [], [])


@pytest.mark.parametrize("linear", [True, False])
def test_a_transformed_volume(user, scorer, phantom_file, linear):
    transform = vtk.vtkTransform()
    transform.Translate(40, -25, 300)
    transform.RotateZ(30)
    if not linear:
        transform, source, target = vtk.vtkThinPlateSplineTransform(), vtk.vtkPoints(), vtk.vtkPoints()
        for corner in [*product((-200, 200), repeat=3), (0, 0, 0)]:
            source.InsertNextPoint(corner)
            target.InsertNextPoint(corner if any(corner) else (30, 10, -20))
        transform.SetSourceLandmarks(source)
        transform.SetTargetLandmarks(target)
        transform.SetBasisToR()
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    node.SetAndObserveTransformToParent(transform)
    user.load(phantom_file).SetAndObserveTransformNodeID(node.GetID())
    world = np.array(transform.TransformPoint(70, 15, 25)) * [-1, -1, 1]
    user.click(world)
    user.wait()
    assert user.logic.rows[0].nodule["score"] == pytest.approx(
        scorer.score(open_scan(phantom_file), [SMALL]).nodules[0].score, abs=0.005
    )
    assert outline_voxels(user)[0].mean(axis=0) == pytest.approx(world, abs=1)


def test_a_saved_scene_opens_with_its_results_and_needs_no_server(user, new_user, phantom_file, tmp_path):
    user.load(phantom_file)
    for point in (LARGE, CALCIFIED, Point(lps=(0, 0, 0))):
        points = user.click(point.position)
    points.SetNthControlPointLabel(0, '<b>Ø13;"%')
    before = user.table(), user.panel.notes.text, visible_labels(), [len(voxels) for voxels in outline_voxels(user)]
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    user.module.connection.lose("Not connected.")
    slicer.mrmlScene.Clear()
    assert user.table() == []

    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    assert (
        user.table(),
        user.panel.notes.text,
        visible_labels(),
        [len(voxels) for voxels in outline_voxels(user)],
    ) == before
    assert new_user().table() == before[0]


def test_results_of_a_later_version_are_left_whole(user, phantom_file):
    user.load(phantom_file)
    stored = json.dumps({"format_version": 2})
    user.click(LARGE.position).SetAttribute("LungNoduleScore.Answers", stored)
    assert user.table()[0][1] == "not scored" and "later version" in user.panel.notes.text
    assert user.logic.points().GetAttribute("LungNoduleScore.Answers") == stored


def test_switching_patients_never_shows_the_old_scores(user, phantom_file):
    first = user.load(phantom_file)
    user.click(LARGE.position)
    before = user.table()
    # Loading a scan puts it into the views without touching the module's selector.
    second = slicer.modules.volumes.logic().AddArchetypeVolume(str(phantom_file), "CT", 0)
    for view in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
        view.SetBackgroundVolumeID(second.GetID())
    assert (user.table(), visible_labels(), user.logic.volume) == ([], [], second)

    user.panel.selector.choose(first)
    assert user.table() == before and len(visible_labels()) == 1
    slicer.mrmlScene.RemoveNode(first)
    assert (user.table(), visible_labels()) == ([], [])


def test_changed_voxels_are_scored_again(user, phantom_file):
    volume = user.load(phantom_file)
    user.click(LARGE.position)
    assert user.table()[0][1] == "suspicious"
    slicer.util.arrayFromVolume(volume)[:] += 1024
    slicer.util.arrayFromVolumeModified(volume)
    assert user.table()[0][1] == "not scored" and "Hounsfield" in user.panel.notes.text


def test_an_expired_session_is_renewed(user, server, phantom_file):
    user.load(phantom_file)
    user.click(LARGE.position)
    user.wait()
    assert requests.delete(f"{server.address}/session/{next(iter(user.logic._sessions.ids.values()))}").ok
    user.click(SMALL.position)
    assert [row[1] for row in user.table()] == ["suspicious", "low suspicion"]


def test_a_server_that_dies_mid_request(user, server, phantom_file, tmp_path):
    user.load(phantom_file)
    with serving(tmp_path) as doomed:
        user.connect(doomed.address)
        user.click(SMALL.position)
        user.wait()
        doomed.process.send_signal(signal.SIGSTOP)
        user.click(LARGE.position)
        user.wait(lambda: len(user.logic.rows) == 2)
        doomed.process.kill()
    assert [row[1] for row in user.table()] == ["low suspicion", "not scored"]
    assert "incomplete" in user.panel.patient.text and "No answer" in user.server_panel.state.text
    user.connect(server.address)
    assert [row[1] for row in user.table()] == ["low suspicion", "suspicious"]


def test_the_table_exports_with_names_as_text(user, phantom_file, tmp_path):
    user.load(phantom_file)
    user.click(LARGE.position).SetNthControlPointLabel(0, "=1+1")
    user.wait()
    sys.modules["qt"].QFileDialog.chosen = str(tmp_path / "nodules.csv")
    user.panel.export.click()
    (row,) = rows_of(tmp_path / "nodules.csv")
    assert (row["name"], float(row["l"]), float(row["score"])) == ("'=1+1", 68, user.logic.rows[0].nodule["score"])


def test_set_up_says_what_it_downloads_and_later_only_starts(new_user, phantom_file, tmp_path):
    """The downloads themselves are left out: the steps run a line of Python and use this environment."""
    from LungNoduleScoreLib.installation import Installation

    class Local(Installation):
        failing, ready = True, False

        def build(self, run, environment):
            run(
                "Step 1",
                [sys.executable, "-c", f"print('no network'); raise SystemExit({self.failing:d})"],
                environment,
            )
            self.python, self.ready = sys.executable, True

    user = new_user()
    panel, connection = user.server_panel, user.module.connection
    assert (panel.start.text, panel.downloads.isHidden()) == ("Set up", False) and "GB" in panel.downloads.text
    connection.installation = Local(tmp_path)
    panel.start.click()
    user.wait()
    assert panel.state.text == "Set up failed. Step 1: no network"

    connection.installation.failing = False
    panel.start.click()
    user.load(phantom_file)
    user.click(LARGE.position)
    assert user.table()[0][1] == "suspicious"
    assert panel.state.text.startswith("Ready on this computer") and panel.start.text == "Start on this computer"
    assert requests.get(f"{connection.client.address}/info/").status_code == 401
    pid = connection._server.process.pid
    connection.close()
    wait_until(lambda: not psutil.pid_exists(pid))


def test_the_module_describes_itself(slicer_app):
    from LungNoduleScore import LungNoduleScore

    LungNoduleScore(parent := SimpleNamespace())
    assert (parent.title, parent.categories) == ("Lung Nodule Score", ["Quantification"])


def test_odd_volumes_as_slicer_itself_loads_them(user, odd_scans, clean):
    """Slicer's DICOM module isn't part of its core, and its ITK mends or drops a truncated file and NaN by itself."""
    volumes = [
        odd for odd in odd_scans.all if odd.path.is_file() and not odd.path.name.startswith(("trunc", "nan", "zip"))
    ]
    for odd in volumes:
        user.load(odd.path)
        user.click(NODULE.position)
        user.wait()
        (row,) = user.logic.rows
        odd.check(row.nodule or {"score": None, "status": None, "message": row.failure}, clean)
    assert len(volumes) == 9

"""The module as a user has it open."""

import time

import pydicom
import qt
import slicer
import vtk
from LungNoduleScore import LungNoduleScoreWidget


def _height(file):
    return float(pydicom.dcmread(file, stop_before_pixels=True).ImagePositionPatient[2])


class User:
    def __init__(self):
        self.window = qt.QWidget()
        qt.QVBoxLayout(self.window)
        self.module = LungNoduleScoreWidget(self.window)
        self.module.setup()
        self.panel, self.logic, self.server_panel = self.module.panel, self.module.logic, self.module.server_panel

    def connect(self, address, token=""):
        self.server_panel.address.text, self.server_panel.token.text = address, token
        self.server_panel.connect.click()
        self.wait()

    def load(self, path, name="CT"):
        """A file, or a folder of axial slices, which Slicer's DICOM module would sort as here."""
        files = vtk.vtkStringArray()
        for file in sorted(path.glob("*.dcm"), key=_height) or [path]:
            files.InsertNextValue(str(file))
        volume = slicer.modules.volumes.logic().AddArchetypeVolume(files.GetValue(0), name, 0, files)
        self.panel.selector.choose(volume)
        return volume

    def click(self, lps):
        """Presses Place, then does what Slicer does on a click in a view."""
        self.panel.place.click()
        application = slicer.app.applicationLogic()
        assert application.GetInteractionNode().GetCurrentInteractionMode() == slicer.vtkMRMLInteractionNode.Place
        points = slicer.mrmlScene.GetNodeByID(application.GetSelectionNode().GetActivePlaceNodeID())
        points.AddControlPointWorld([-lps[0], -lps[1], lps[2]])
        application.GetInteractionNode().SwitchToViewTransformMode()
        return points

    def state(self, **facts):
        """Fills in the fields of the patient, the selected nodule and the prior."""
        forms = self.panel.patient_form, self.panel.nodule_form, self.panel.prior_form
        self.wait()
        for name, value in facts.items():
            (field,) = (form.fields[name] for form in forms if name in form.fields)
            setattr(field, "value" if isinstance(value, int) else "currentText", value)
        self.wait()

    def wait(self, until=None, seconds=120):
        deadline = time.monotonic() + seconds
        qt.application.processEvents()
        while not (until() if until else not self.logic.busy and not self.module.connection.busy):
            assert time.monotonic() < deadline, self.module.connection.state
            time.sleep(0.0005)
            qt.application.processEvents()

    def table(self):
        self.wait()
        table = self.panel.table
        return [
            [table.item(row, column).text() for column in range(table.columnCount)] for row in range(table.rowCount)
        ]

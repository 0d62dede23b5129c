"""Renders the tutorial's pictures: python -m support.slicer_app.pictures FOLDER, from `tests`."""

import os
import sys
import tempfile
from pathlib import Path

os.environ["QT_QPA_PLATFORM"] = "offscreen"

import slicer
import vtk
from PySide6 import QtGui

from monai_nodule.scans.nifti import nifti_bytes
from monai_nodule.scans.phantom import DEMO_NODULES, chest_phantom
from support.server import serving
from support.slicer_app import application

SIDE, PANEL = 590, 640


def render_view(name, path, field_mm=120):
    """A real slice view with Slicer's own drawing of points and outlines."""
    logic = slicer.app.applicationLogic().GetSliceLogicByLayoutName(name)
    view = logic.GetSliceNode()
    view.SetDimensions(SIDE, SIDE, 1)
    view.SetFieldOfView(field_mm, field_mm, 1)
    renderer, window, interactor = vtk.vtkRenderer(), vtk.vtkRenderWindow(), vtk.vtkGenericRenderWindowInteractor()
    window.OffScreenRenderingOn()
    window.SetSize(SIDE, SIDE)
    window.AddRenderer(renderer)
    interactor.SetRenderWindow(window)

    image = vtk.vtkActor2D(mapper=vtk.vtkImageMapper(color_window=255, color_level=127.5))
    image.GetMapper().SetInputConnection(logic.GetImageDataConnection())
    image.GetProperty().SetDisplayLocationToBackground()
    renderer.AddViewProp(image)
    factory, group = (
        slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance(),
        slicer.vtkMRMLDisplayableManagerGroup(),
    )
    factory.SetMRMLApplicationLogic(slicer.app.applicationLogic())
    for manager in ("vtkMRMLSegmentationsDisplayableManager2D", "vtkMRMLMarkupsDisplayableManager"):
        if not factory.IsDisplayableManagerRegistered(manager):
            factory.RegisterDisplayableManager(manager)
    group.SetRenderer(renderer)
    group.Initialize(factory, renderer)
    group.SetMRMLDisplayableNode(view)
    for _ in range(2):
        view.Modified()
        window.Render()

    screen = vtk.vtkWindowToImageFilter(input=window, read_front_buffer=False)
    writer = vtk.vtkPNGWriter(file_name=str(path))
    writer.SetInputConnection(screen.GetOutputPort())
    writer.Write()
    group.SetMRMLDisplayableNode(None)
    return QtGui.QImage(str(path))


def main(target, folder):
    os.environ["XDG_CONFIG_HOME"] = os.environ["XDG_DATA_HOME"] = str(folder)
    application.start(folder)
    from support.slicer_app.user import User

    user = User()
    user.window.resize(PANEL, 2 * SIDE)
    user.window.show()
    user.wait()
    user.server_panel.widget.grab().save(str(target / "slicer-set-up.png"))

    (folder / "phantom.nii").write_bytes(nifti_bytes(*chest_phantom()))
    display = user.load(folder / "phantom.nii", "Synthetic chest").GetDisplayNode()
    display.AutoWindowLevelOff()
    display.SetWindowLevel(1500, -600)
    with serving(folder) as server:
        user.connect(server.address)
        for lps in (*(nodule.lps for nodule in DEMO_NODULES), (-70, -30, 35)):
            user.click(lps)
        user.state(setting="baseline")
        user.panel.table.selectRow(2)
    user.window.layout().activate()
    user.wait()
    picture = QtGui.QImage(PANEL + SIDE, 2 * SIDE, QtGui.QImage.Format_RGB32)
    with QtGui.QPainter(picture) as painter:
        painter.drawPixmap(0, 0, user.window.grab())
        for place, (row, view) in enumerate([(2, "Red"), (0, "Green")]):
            user.panel.table.cellClicked._signal.emit(row, 0)
            painter.drawImage(PANEL, place * SIDE, render_view(view, folder / "view.png"))
    picture.save(str(target / "slicer-scored.png"))
    user.module.cleanup()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(sys.argv[1]), Path(name))

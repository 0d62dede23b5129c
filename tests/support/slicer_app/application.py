"""What the Slicer application adds to its core: the scene, the modules' logics, three views and a node selector."""

import os
import sys
import types
from pathlib import Path
from typing import ClassVar

import slicer
import slicer.util
import vtk
from PySide6 import QtCore, QtWidgets

from support.slicer_app import python_qt

MODULE_FOLDER = Path(__file__).parents[3] / "slicer_extension" / "LungNoduleScore"
VIEWS = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}


class NodeSelector(QtWidgets.QComboBox):
    """The part of qMRMLNodeComboBox that the panel uses. Like that, it picks a neighbour when its node is deleted."""

    currentNodeChanged, nodeActivated = QtCore.Signal(object), QtCore.Signal(object)
    settings: ClassVar[dict] = {}

    def setting(name, kind):
        return QtCore.Property(
            kind, lambda self: self.settings[name], lambda self, value: self.settings.update({name: value})
        )

    nodeTypes = setting("nodeTypes", "QStringList")
    showChildNodeTypes, noneEnabled = setting("showChildNodeTypes", bool), setting("noneEnabled", bool)
    addEnabled, removeEnabled = setting("addEnabled", bool), setting("removeEnabled", bool)

    selectNodeUponCreation = setting("selectNodeUponCreation", bool)

    def setMRMLScene(self, scene):
        self.node = None
        removed = vtk.calldata_type(vtk.VTK_OBJECT)(lambda scene, _, node: self._removed(scene, node))
        tag = scene.AddObserver(scene.NodeAboutToBeRemovedEvent, removed, 10)
        self.destroyed.connect(lambda: scene.RemoveObserver(tag))

    def _removed(self, scene, node):
        if node is self.node:
            others = [other for other in scene.GetNodesByClass(node.GetClassName()) if other is not node]
            self.setCurrentNode(others[0] if others else None)

    def choose(self, node):
        """What the user's pick from the list does."""
        self.setCurrentNode(node)
        self.nodeActivated.emit(node)

    def setCurrentNode(self, node):
        if node is not self.node:
            self.node = node
            self.clear()
            self.addItem(node.GetName() if node else "None")
            self.currentNodeChanged.emit(node)


class ModuleWidget:
    def __init__(self, parent):
        self.parent, self.layout = parent, parent.layout()

    def setup(self):
        pass


def start(folder):
    """Call once. `folder` takes Slicer's own files."""
    scene, logic = slicer.vtkMRMLScene(), slicer.vtkSlicerApplicationLogic()
    logic.SetMRMLScene(scene)
    for name in ("HomeDirectory", "TemporaryPath"):
        getattr(logic, f"Set{name}")(str(folder))
    logic.SetShareDirectory("share")
    cache, transfers = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
    cache.SetRemoteCacheDirectory(str(folder / "cache"))
    transfers.SetCacheManager(cache)
    scene.SetCacheManager(cache)
    scene.SetDataIOManager(transfers)

    slicer.mrmlScene, slicer.modules = scene, types.SimpleNamespace()
    slicer.app = types.SimpleNamespace(applicationLogic=lambda: logic, temporaryPath=str(folder))
    slicer.qMRMLNodeComboBox = python_qt.WrappedClass(NodeSelector)
    slicer.util.startupEnvironment = lambda: dict(os.environ)
    kinds = {"Colors": "Color", "Volumes": "Volumes", "Markups": "Markups", "Segmentations": "SegmentationsModule"}
    for name, kind in kinds.items():
        module_logic = getattr(slicer, f"vtkSlicer{kind}Logic")()
        module_logic.SetMRMLApplicationLogic(logic)
        module_logic.SetMRMLScene(scene)
        logic.SetModuleLogic(name, module_logic)
        setattr(slicer.modules, name.lower(), types.SimpleNamespace(logic=lambda own=module_logic: own))
    logic.SetColorLogic(slicer.modules.colors.logic())
    _add_views(scene, logic)

    scripted = types.ModuleType("slicer.ScriptedLoadableModule")
    scripted.ScriptedLoadableModule = type("ScriptedLoadableModule", (), {"__init__": lambda self, parent: None})
    scripted.ScriptedLoadableModuleWidget = ModuleWidget
    sys.modules |= {"qt": python_qt, scripted.__name__: scripted}
    sys.path.insert(0, str(MODULE_FOLDER))


def _add_views(scene, application_logic):
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)
    logics = vtk.vtkCollection()
    for name, orientation in VIEWS.items():
        logic = slicer.vtkMRMLSliceLogic()
        logic.SetMRMLApplicationLogic(application_logic)
        logic.SetMRMLScene(scene)
        logic.AddSliceNode(name).SetOrientation(orientation)
        logics.AddItem(logic)
    application_logic.SetSliceLogics(logics)

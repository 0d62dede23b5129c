"""Slicer's `qt` module, which is PythonQt, imitated on PySide6.

It is as strict as PythonQt where the two differ: a Qt property is an attribute and can't be called, a widget
takes no new attribute and no keyword, and a slot gets only as many arguments as it has parameters.
"""

import inspect

from PySide6 import QtCore, QtGui, QtWidgets

application = QtWidgets.QApplication.instance() or QtWidgets.QApplication(["tests"])
application.setOrganizationName("monai-nodule-tests")


def inner(value):
    return vars(value)["_inner"] if isinstance(value, Wrapped) else value


def outer(value):
    if isinstance(value, QtCore.SignalInstance):
        return Signal(value)
    return Wrapped(value) if isinstance(value, QtCore.QObject) else value


class Signal:
    def __init__(self, signal):
        self._signal = signal

    def connect(self, slot):
        kinds = [parameter.kind for parameter in inspect.signature(slot).parameters.values()]
        taken = None if inspect.Parameter.VAR_POSITIONAL in kinds else len(kinds)
        self._signal.connect(lambda *arguments: slot(*arguments[:taken]))


class Wrapped:
    def __init__(self, wrapped):
        vars(self)["_inner"] = wrapped

    def _is_property(self, name):
        return inner(self).metaObject().indexOfProperty(name) >= 0

    def __getattr__(self, name):
        if self._is_property(name):
            return outer(inner(self).property(name))
        member = getattr(inner(self), name)
        if isinstance(member, QtCore.SignalInstance) or not callable(member):
            return outer(member)
        return lambda *arguments: outer(member(*map(inner, arguments)))

    def __setattr__(self, name, value):
        if not (self._is_property(name) and inner(self).setProperty(name, inner(value))):
            raise AttributeError(f"{type(inner(self)).__name__} has no property {name} that takes {value!r}")

    def connect(self, signature, slot):
        Signal(getattr(inner(self), signature.partition("(")[0])).connect(slot)


class WrappedClass:
    def __init__(self, wrapped):
        self._class = wrapped

    def __call__(self, *arguments):
        return Wrapped(self._class(*map(inner, arguments)))

    def __getattr__(self, name):
        return getattr(self._class, name)


class FileDialog:
    """Answers with `chosen` instead of opening."""

    chosen = ""

    @classmethod
    def getSaveFileName(cls, *_):
        return cls.chosen


QFileDialog = FileDialog


def __getattr__(name):
    for module in (QtWidgets, QtGui, QtCore):
        if found := getattr(module, name, None):
            return WrappedClass(found) if inspect.isclass(found) and issubclass(found, QtCore.QObject) else found
    raise AttributeError(name)

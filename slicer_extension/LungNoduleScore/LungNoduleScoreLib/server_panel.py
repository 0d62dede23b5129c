"""The panel's top: the server's state, and the buttons that start it or reach a remote one."""

from __future__ import annotations

import qt

from LungNoduleScoreLib import widgets
from LungNoduleScoreLib.connection import Connection
from LungNoduleScoreLib.installation import DOWNLOADS

# Kept in the user's settings and never in a scene, which could otherwise choose where scans are sent.
_ADDRESS_SETTING = "LungNoduleScore/Address"
_SENDING = (
    "With a remote address, the voxels of each volume that you mark are sent there, with the age, the sex and "
    "what you state, but no name, ID or date."
)


class ServerPanel:
    """The box that sets up, starts or connects to a server."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.state, self.downloads, self.sending = widgets.label(), widgets.label(DOWNLOADS), widgets.label(_SENDING)
        self.start = widgets.button("", connection.start_local)
        self.progress = qt.QProgressBar()
        self.progress.setRange(0, 0)
        self.address, self.token = qt.QLineEdit(), qt.QLineEdit()
        self.address.placeholderText = "or a remote address"
        self.address.text = qt.QSettings().value(_ADDRESS_SETTING) or ""
        self.address.textChanged.connect(lambda: self._refresh())
        self.token.placeholderText = "its token"
        self.token.echoMode = qt.QLineEdit.Password
        self.connect = widgets.button("Connect", self._connect)

        self.widget = qt.QGroupBox("Server")
        layout = qt.QVBoxLayout(self.widget)
        for widget in (self.state, self.progress, self.downloads, self.start):
            layout.addWidget(widget)
        layout.addLayout(widgets.row(self.address, self.token, self.connect))
        layout.addWidget(self.sending)
        connection.listeners.append(self._refresh)
        self._refresh()

    def _connect(self) -> None:
        qt.QSettings().setValue(_ADDRESS_SETTING, self.address.text)
        self._connection.use_remote(self.address.text, self.token.text)

    def _refresh(self) -> None:
        connection, installed = self._connection, self._connection.installation.ready
        self.state.text = connection.state
        self.progress.visible = connection.busy
        self.downloads.visible = not installed
        self.start.text = "Start on this computer" if installed else "Set up"
        self.start.enabled = not connection.busy
        self.connect.enabled = bool(self.address.text.strip()) and not connection.busy
        self.sending.visible = bool(self.address.text.strip())

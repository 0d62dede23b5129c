"""Start the MONAI Label server, for 3D Slicer and other clients."""

from __future__ import annotations

import ipaddress
import os
import socket
import sys
import threading
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from monai_nodule.cli.options import add_bundles_and_device, positive
from monai_nodule.errors import InputError
from monai_nodule.optional import leave_out_monais_extras

TOKEN_VARIABLE = "MONAI_NODULE_TOKEN"
_MOST_CONNECTIONS = 512
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    scans = parser.add_mutually_exclusive_group()
    scans.add_argument(
        "--studies", type=Path, metavar="DIR", help="the folder whose scans clients may name; default: none"
    )
    scans.add_argument("--dicomweb", metavar="URL", help="an archive whose series clients may name by UID")
    parser.add_argument(
        "--host", default="127.0.0.1", help="default: 127.0.0.1; any address beyond loopback needs a token"
    )
    parser.add_argument("--port", type=int, default=8000, help="default: 8000; 0 takes a free one")
    parser.add_argument(
        "--token-file",
        type=Path,
        metavar="FILE",
        help=f"holds the token that clients must send; or set {TOKEN_VARIABLE}",
    )
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="a name that clients reach the server by; repeatable",
    )
    parser.add_argument("--tls-cert", type=Path, metavar="FILE", help="serve HTTPS with this certificate")
    parser.add_argument("--tls-key", type=Path, metavar="FILE", help="the certificate's key")
    parser.add_argument("--max-upload-mb", type=positive, default=2048, metavar="N", help="default: 2048")
    parser.add_argument(
        "--cache-mb", type=positive, default=4096, metavar="N", help="memory for open scans; default: 4096"
    )
    parser.add_argument(
        "--expiry",
        type=positive,
        default=3600,
        metavar="SECONDS",
        help="how long an unused scan stays on disk; default: 3600",
    )
    parser.add_argument(
        "--stop-with-stdin", action="store_true", help="stop when standard input closes, as when the parent dies"
    )
    add_bundles_and_device(parser)


def run(arguments: Namespace) -> int:
    """Check the options, and serve until the process is stopped."""
    token = _token(arguments)
    _check(arguments)
    with _listen(arguments.host, arguments.port, token) as listener:
        leave_out_monais_extras()
        import uvicorn

        from monai_nodule.label.server import build_server

        conf = {
            "bundles": arguments.bundles,
            "device": arguments.device,
            "cache_mb": arguments.cache_mb,
            "expiry_seconds": arguments.expiry,
        }
        hosts = frozenset(
            name.lower().strip("[]") for name in (*_LOOPBACK_NAMES, arguments.host, *arguments.allow_host)
        )
        studies = str(arguments.studies or arguments.dicomweb or "")
        app = build_server(studies, conf, hosts=hosts, token=token, max_bytes=arguments.max_upload_mb * 2**20)
        # An access log would hold the names of scans.
        config = uvicorn.Config(
            app,
            limit_concurrency=_MOST_CONNECTIONS,
            use_colors=False,
            access_log=False,
            log_level="warning",
            ssl_certfile=arguments.tls_cert,
            ssl_keyfile=arguments.tls_key,
        )
        config.load()
        server = uvicorn.Server(config)
        if arguments.stop_with_stdin:
            threading.Thread(target=_stop_with_stdin, args=(server,), daemon=True).start()
        host = f"[{arguments.host}]" if ":" in arguments.host else arguments.host
        address = f"{'https' if arguments.tls_cert else 'http'}://{host}:{listener.getsockname()[1]}"
        print(f"Serving at {address} for research use. Press Ctrl+C to stop.", file=sys.stderr, flush=True)
        server.run([listener])
    return 0


def _stop_with_stdin(server: Any) -> None:
    while os.read(0, 1024):
        pass
    server.should_exit = True


def _token(arguments: Namespace) -> str | None:
    """Never an argument, which other users of the machine could see."""
    if not arguments.token_file:
        return os.environ.get(TOKEN_VARIABLE, "").strip() or None
    if token := str(arguments.token_file.read_text(encoding="utf-8-sig").strip()):
        return token
    raise InputError(f"{arguments.token_file} is empty; expected a token.")


def _check(arguments: Namespace) -> None:
    if arguments.studies and not arguments.studies.is_dir():
        raise InputError(f"{arguments.studies} is not a folder.")
    if arguments.dicomweb and not arguments.dicomweb.startswith(("http://", "https://")):
        raise InputError("--dicomweb needs an address that starts with http:// or https://.")
    if arguments.tls_key and not arguments.tls_cert:
        raise InputError("--tls-key needs --tls-cert.")
    if not 0 <= arguments.port < 2**16:
        raise InputError(f"There is no port {arguments.port}.")
    if find_spec("monailabel"):
        return
    if sys.version_info >= (3, 13):
        raise InputError(
            "The server needs Python 3.11 or 3.12, because MONAI Label needs NumPy 1. "
            "Make an environment with one of those, and install monai-nodule there with its 'label' extra."
        )
    raise InputError("The server needs MONAI Label. Install monai-nodule with its 'label' extra.")


def _listen(host: str, port: int, token: str | None) -> socket.socket:
    """Bound before the models load, so that a port in use is reported at once."""
    family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    if not token and not ipaddress.ip_address(address[0]).is_loopback:
        raise InputError(f"Listening on {host} needs a token. Set {TOKEN_VARIABLE}, or add --token-file.")
    listener = socket.create_server(address, family=family)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

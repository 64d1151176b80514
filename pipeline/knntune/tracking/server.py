"""A light MLflow server on loopback, for as long as the user looks at it."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from tempfile import TemporaryFile
from urllib.parse import urlsplit

import mlflow

from knntune.errors import UserError

HOST = "127.0.0.1"
USUAL_PORT = 5000


def remote_server() -> str | None:
    """The tracking server's address, less any password, if runs go to one."""
    parts = urlsplit(mlflow.get_tracking_uri())
    if parts.scheme not in ("http", "https"):
        return None
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}/"


def serve(port: int | None, on_ready: Callable[[str], None]) -> None:
    """Serve the store until interrupted. `on_ready` gets the address once it answers."""
    port = _choose_port(port)
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--no-serve-artifacts"]
    command += ["--host", HOST, "--port", str(port), "--workers", "1"]
    environment = os.environ | {
        "MLFLOW_BACKEND_STORE_URI": mlflow.get_tracking_uri(),  # may hold a password
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # a dozen processes that we never use
    }
    with (
        TemporaryFile("w+") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            while process.poll() is None and not _is_listening(port):
                time.sleep(0.1)
            if process.poll() is None:
                on_ready(f"http://{HOST}:{port}/")
            if process.wait():
                log.seek(0)
                raise RuntimeError(f"MLflow's server failed:\n{log.read()}")
        finally:
            process.terminate()
            process.wait()


def _choose_port(wanted: int | None) -> int:
    for port in [USUAL_PORT, 0] if wanted is None else [wanted]:
        try:
            with socket.create_server((HOST, port)) as trial:
                return trial.getsockname()[1]
        except OSError as error:
            cause = os.strerror(error.errno or 0)
    raise UserError(f"Cannot listen on port {wanted}: {cause}. Choose another with --port.")


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0

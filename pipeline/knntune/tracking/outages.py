"""Tell a store that is away, which is worth waiting for, from one that has refused."""

import re
from contextlib import suppress
from functools import partial

import mlflow
import requests
from mlflow import MlflowException
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.rest_utils import http_request

from knntune.errors import exhaustion
from knntune.tracking.database import sqlite_file
from knntune.tracking.server import remote_server

# A server that is busy, or a proxy whose server is away. MLflow itself answers 500 to any failure
# and 503 to what it has been told not to do, so those pass only if it is down.
_PASSING = (408, 429, 502, 504)
_GAVE_UP = re.compile(r"too many (\d{3}) error responses")
_UPLOAD = re.compile(r"/api/2.0/mlflow-artifacts/artifacts/\S*/(\S+)")
_HEALTH_SECONDS, _MOST_CHARACTERS = 3, 1000


def is_outage(error: Exception) -> bool:
    if exhaustion(error):
        return False
    if sqlite_file():
        return "database is locked" in str(error)
    status = _status(error)
    if status is not None and status not in (500, 503):
        return status in _PASSING
    return _is_lost_connection(error) or (status is not None and not _is_up())


def with_servers_message(error: Exception) -> Exception:
    """MLflow's client drops the answer to a failed upload, so ask again with an empty file.

    Only its private `http_request` sends the user's credentials. `tests/tracking/test_outage.py`
    fails if that changes.
    """
    upload = _UPLOAD.search(str(error))
    if not (upload and _GAVE_UP.search(str(error)) and remote_server()):
        return error
    server = get_default_host_creds(mlflow.get_tracking_uri())
    send = partial(http_request, server, f"{upload[0]}.probe", max_retries=0, raise_on_status=False)
    with suppress(MlflowException):
        if not (reply := send("PUT", data=b"", timeout=_HEALTH_SECONDS)).ok:
            said = reply.text[:_MOST_CHARACTERS]
            return MlflowException(
                f"the server cannot store {upload[1]}. See its log. It says: {said}"
            )
        send("DELETE", timeout=_HEALTH_SECONDS)
    return error


def _status(error: Exception) -> int | None:
    if gave_up := _GAVE_UP.search(str(error)):
        return int(gave_up[1])
    if isinstance(error, MlflowException):
        return error.get_http_status_code()
    response = getattr(error, "response", None)
    return response.status_code if isinstance(response, requests.Response) else None


def _is_lost_connection(error: BaseException | None) -> bool:
    """The clients of S3, GCS and Azure wrap the system's error in their own."""
    if isinstance(error, requests.exceptions.SSLError) or error is None:
        return False
    lost = ConnectionError | TimeoutError | requests.ConnectionError | requests.Timeout
    return isinstance(error, lost) or _is_lost_connection(error.__cause__ or error.__context__)


def _is_up() -> bool:
    """Any answer will do, as a login page may stand before it. Only a server can be asked."""
    if not remote_server():
        return False
    try:
        reply = requests.get(f"{remote_server()}health", timeout=_HEALTH_SECONDS)
    except requests.RequestException:
        return False
    return reply.status_code < 500

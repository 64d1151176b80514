"""Tell a store that is away, which is worth waiting for, from one that has refused."""

import re

import requests
from mlflow import MlflowException

from knntune.errors import exhaustion
from knntune.tracking.moving import sqlite_file
from knntune.tracking.server import remote_server

# A server that is busy, or a proxy whose server is away. 500 is MLflow's answer to any failure.
_PASSING = (408, 429, 502, 503, 504)
_GAVE_UP = re.compile(r"too many (\d{3}) error responses")
_HEALTH_SECONDS = 3


def is_outage(error: Exception) -> bool:
    if exhaustion(error):
        return False
    if sqlite_file():
        return "database is locked" in str(error)
    status = _status(error)
    if status is not None and (status != 500 or not remote_server()):
        return status in _PASSING or status == 500
    return _is_lost_connection(error) or (status == 500 and not _is_up())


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
    """Any answer will do, as a login page may stand before it."""
    try:
        reply = requests.get(f"{remote_server()}health", timeout=_HEALTH_SECONDS)
    except requests.RequestException:
        return False
    return reply.status_code < 500

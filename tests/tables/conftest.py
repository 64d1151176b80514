import pytest

from .samples import CLEAN, load


@pytest.fixture
def clean(tmp_path):
    return load(tmp_path, CLEAN, "clean.csv")

"""The workbook formats that `workbooks/make.py` saves. `test_files.py` has .xlsx."""

from pathlib import Path

import numpy as np
import pytest

from knntune.datasets.identity import digest
from knntune.datasets.loading import load_dataset, load_like
from knntune.errors import UserError
from knntune.tables.table_settings import TableSettings

from .samples import load, predicted

FOLDER = Path(__file__).parent / "workbooks"


@pytest.fixture(params=["table.xls", "table.xlsb", "table.ods"])
def path(request):
    return FOLDER / request.param


def test_a_workbook_reads_like_its_text_file(path):
    text = load_dataset(FOLDER / "table.csv", TableSettings())
    for dataset in (
        load_dataset(path, TableSettings()),
        load_like(path, text.schema, text.task, text.target, TableSettings()),
    ):
        assert dataset.schema == text.schema
        assert digest(dataset) == digest(text)
        assert "Sheet 'Data' was read" in dataset.notes[0]
    np.testing.assert_array_equal(predicted(path, text.schema), text.values)


def test_a_misspelt_sheet_is_refused(path):
    with pytest.raises(UserError, match=r"no sheet 'Dota'\. Did you mean 'Data'"):
        load_dataset(path, TableSettings(sheet="Dota"))


def test_a_damaged_workbook_is_refused(tmp_path, path):
    with pytest.raises(UserError, match=f"{path.name} cannot be read"):
        load(tmp_path, path.read_bytes()[:1500], path.name)

"""Save `table.csv` in each workbook format for which the dev extra has no writer.

pip install xlwt odfpy pyxlsbwriter
python tests/tables/workbooks/make.py
"""

from pathlib import Path

import pandas as pd
import xlwt
from pyxlsbwriter import XlsbWriter

FOLDER = Path(__file__).parent
TABLE = pd.read_csv(FOLDER / "table.csv", parse_dates=["joined"])
SHEETS = {
    "Notes": [["Our customers"]],
    "Data": [list(TABLE), *TABLE.astype(object).where(TABLE.notna(), None).to_numpy().tolist()],
}


def write_xls(path):
    book, date = xlwt.Workbook(), xlwt.easyxf(num_format_str="YYYY-MM-DD")
    for name, rows in SHEETS.items():
        sheet = book.add_sheet(name)
        for r, row in enumerate(rows):
            for c, cell in enumerate(row):
                style = date if isinstance(cell, pd.Timestamp) else xlwt.Style.default_style
                sheet.write(r, c, cell, style)
    book.save(path)


def write_xlsb(path):
    with XlsbWriter(str(path)) as book:
        for name, rows in SHEETS.items():
            book.add_sheet(name)
            book.write_sheet(rows)


def write_ods(path):
    with pd.ExcelWriter(path, engine="odf") as book:
        for name, rows in SHEETS.items():
            pd.DataFrame(rows).to_excel(book, sheet_name=name, header=False, index=False)


if __name__ == "__main__":
    write_xls(FOLDER / "table.xls")
    write_xlsb(FOLDER / "table.xlsb")
    write_ods(FOLDER / "table.ods")

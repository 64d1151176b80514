"""A table, saved in the ways that people save one, reads like the clean file or is refused."""

import csv
import re
import zipfile

import numpy as np
import pandas as pd
import pytest

from knntune.datasets.loading import load_dataset, load_like
from knntune.errors import UserError
from knntune.tables import delimited, limits, sources
from knntune.tables.files import read_chunks
from knntune.tables.table_settings import TableSettings

from .samples import BODY, CLEAN, HEADER, LINES, TABLE, among_rows, load, predicted, saved


def numbers_as(spell):
    return TABLE.assign(**{c: TABLE[c].map(spell, na_action="ignore") for c in TABLE.columns[:3]})


def grouped(marks):
    return numbers_as(lambda x: f"{x:,}".translate(str.maketrans(",.", marks)))


def assert_reads_like(clean, path):
    """On all three paths: to tune, to test and to predict."""
    for dataset in (
        load_dataset(path, TableSettings()),
        load_like(path, clean.schema, clean.task, clean.target, TableSettings()),
    ):
        np.testing.assert_array_equal(dataset.values, clean.values)
        assert dataset.task.classes[dataset.targets].tolist() == TABLE["plan"].tolist()
        assert dataset.rows.tolist() == list(range(1, 41))
    rows = predicted(path, clean.schema)  # A row of empty cells is predicted too.
    np.testing.assert_array_equal(rows[~np.isnan(rows).all(axis=1)], clean.values)


def test_a_clean_file_is_summarised(clean):
    kinds = ["numeric"] * 3 + ["categorical", "datetime", "categorical"]
    assert clean.summary() == {
        "task": "classification",
        "rows": 40,
        "target": "plan",
        "classes": TABLE["plan"].value_counts().to_dict(),
        "missing": 5,
        "columns": dict(zip(TABLE.columns, kinds, strict=False)),
    }
    assert clean.notes[0] == "The last column, 'plan', is the label."
    np.testing.assert_array_equal(clean.values[:, :3], TABLE.iloc[:, :3])


FORMS = {
    "semicolons": saved(sep=";"),
    "tabs": saved(sep="\t"),
    "bars": saved(sep="|"),
    "runs of spaces": re.sub("\t", "   ", saved(sep="\t", na_rep="?", quoting=csv.QUOTE_ALL)),
    "decimal commas": saved(sep=";", decimal=","),
    "quoted decimal commas": saved(decimal=","),
    "thousands commas": saved(grouped(",.")),
    "thousands points": saved(grouped(".,"), sep=";"),
    "thousands spaces": saved(grouped("\xa0,"), sep=";"),
    "thousands apostrophes": saved(grouped("'."), sep=";"),
    "exponents": saved(numbers_as("{:.8E}".format)),
    "accountants": saved(numbers_as(lambda x: f"({-x})" if x < 0 else x)),
    "typographic minus": saved(numbers_as(lambda x: str(x).replace("-", "−"))),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": saved(sep="\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("é", "e\u0301", 3),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty lines": "\n" + among_rows("\n  \n") + "\n\n",
    "empty row": among_rows(",,,,,,\n"),
    "row of no units": HEADER + "-,-,-,,,,\n" + BODY,
    "title": "Customers, as of March\n\n" + CLEAN,
    "padded title": "Customers,,,,,,\n,,,,,,\n" + CLEAN,
    "many comments": "# about this file\n" * 40 + CLEAN,
    "sep line": "sep=;\n" + saved(sep=";"),
    "names of groups": "Money,,,Place,,,\n" + CLEAN,
    "second header": among_rows("Second region,,,,,,\n" + HEADER),
    "totals": CLEAN + "Total,99,1.5,,,,\n",
    "footer": CLEAN + "Source: the shop\n",
    "padded cells": saved(sep="\t", quoting=csv.QUOTE_ALL).replace("\t", " , "),
    "names in capitals": HEADER.upper() + BODY,
    "separator ends each line": CLEAN.replace("\n", ",\n"),
    "separator ends the header": HEADER.replace("\n", ",\n") + BODY,
    "separator ends the rows": HEADER + BODY.replace("\n", ",\n"),
    "pandas index": saved(index=True),
    "r row names": saved(index=True, index_label=False),
    **{f"{mark!r} for a blank": saved(na_rep=mark) for mark in ("?", "NA", " ", "#DIV/0!")},
    **{
        f"dates like {form}": saved(date_format=form)
        for form in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y", "%B %d, %Y")
    },
    "dates with a clock": saved(date_format="%m/%d/%Y 12:00 AM"),
    "dates with a zone": saved(date_format="%Y-%m-%dT01:00:00+01:00"),
    "yes and no": CLEAN.replace("True", "Y", 3).replace("True", "yes").replace("False", "NO"),
    "a word for nothing in lower case": CLEAN.replace("None", "none", 2),
    "a label in capitals": CLEAN.replace("tea", "TEA", 2),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_text_file_reads_like_the_clean_one(tmp_path, clean, form):
    load(tmp_path, FORMS[form])
    assert_reads_like(clean, tmp_path / "table.csv")


def write_workbook(path):
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"About": ["our customers"]}).to_excel(book, sheet_name="Notes", index=False)
        TABLE.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)


def write_arff(path):
    types = ["real", "integer", "real", "string", 'date "yyyy-MM-dd"', "{True,False}", "string"]
    attributes = [f"@ATTRIBUTE {name} {kind}" for name, kind in zip(TABLE, types, strict=True)]
    data = saved(header=False, na_rep="?").replace("São Paulo", "'São Paulo'")
    path.write_text("\n".join(["% a note", "@relation r", *attributes, "@data", data]), "utf-8")


WRITERS = {
    **{
        f"t.csv.{end}": lambda path: TABLE.to_csv(path, index=False)
        for end in ("gz", "bz2", "xz", "zip")
    },
    "t.PARQUET": TABLE.set_axis(np.random.default_rng(0).permutation(40)).to_parquet,
    "t.jsonl.gz": lambda path: TABLE.to_json(path, orient="records", lines=True, date_format="iso"),
    "t.json": lambda path: TABLE.to_json(path, orient="records", date_format="iso", indent=1),
    "t.xlsx": write_workbook,
    "t.arff": write_arff,
}


@pytest.mark.parametrize("name", WRITERS)
def test_another_format_reads_like_the_clean_file(tmp_path, clean, name):
    WRITERS[name](tmp_path / name)
    assert_reads_like(clean, tmp_path / name)


@pytest.mark.parametrize("name", ["t.csv.gz", "t.PARQUET", "t.jsonl.gz", "t.xlsx", "t.arff"])
def test_prediction_streams_in_order(tmp_path, clean, monkeypatch, name):
    monkeypatch.setattr(sources, "CHUNK_CELLS", 50)
    monkeypatch.setattr(sources, "CHUNK_RECORDS", 7)
    WRITERS[name](tmp_path / name)
    assert (
        max(len(c.values) for c in read_chunks(tmp_path / name, clean.schema, TableSettings())) <= 7
    )
    assert_reads_like(clean, tmp_path / name)


@pytest.mark.parametrize("form", ["tabs", "empty row", "totals", "' ' for a blank", "pandas index"])
def test_the_short_cut_for_large_files_changes_nothing(tmp_path, clean, monkeypatch, form):
    monkeypatch.setattr(delimited, "LARGE_CELLS", 0)
    load(tmp_path, FORMS[form])
    assert_reads_like(clean, tmp_path / "table.csv")


@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_file_is_refused(tmp_path, name):
    WRITERS[name](tmp_path / name)
    with pytest.raises(UserError, match=re.escape(name)):
        load(tmp_path, (tmp_path / name).read_bytes()[:170], name)


@pytest.mark.parametrize(
    ("labels", "encoding"),
    [("Москва Казань", "cp1251"), ("Łódź Kraków", "cp1250"), ("東京都 大阪府", "cp932")],
)
def test_windows_code_pages_are_recognised_and_named(tmp_path, labels, encoding):
    rows = "".join(f"{at / 2},{label}\n" for at, label in enumerate(labels.split() * 10))
    dataset = load(tmp_path, f"x,y\n{rows}".encode(encoding))
    assert set(dataset.task.classes) == set(labels.split())
    assert "table.encoding" in dataset.notes[0]


def test_an_accent_far_down_the_file_decides_the_encoding(tmp_path):
    text = "x,y\n" + "1.5,tea\n2.5,tea\n" * 20_000 + "3.5,café\n"
    for encoding in ("utf-8", "cp1252"):
        assert load(tmp_path, text.encode(encoding)).task.classes.tolist() == ["café", "tea"]


def test_settings_override_what_would_be_worked_out(tmp_path):
    text = "a:b:c\nGröße:when:y\n1.234:01/02/2024:Ü\n2.345:02/03/2024:ç\n".encode("cp850")
    settings = {"encoding": "cp850", "separator": ":", "header": 2}
    dataset = load(tmp_path, text, decimal=",", date_order="mdy", **settings)
    assert dataset.schema.names == ["Größe", "when"]
    assert dataset.values[0].tolist() == [1234, pd.Timestamp("2024-01-02").timestamp()]


@pytest.mark.parametrize(
    ("header", "names"),
    [("", ["x0", "x1"]), ("size,risk,y\n", ["size", "risk"]), ("a,a,y\n", ["a", "a.1"])],
)
def test_the_header_of_a_table_of_words_is_told_from_data(tmp_path, header, names):
    dataset = load(tmp_path, header + "big,low,ok\nsmall,low,bad\nbig,high,bad\n" * 5)
    assert (len(dataset), dataset.schema.names) == (15, names)


def test_rows_that_only_look_like_clutter_are_data(tmp_path):
    assert len(load(tmp_path, "a,b,y\n-,-,-\nTotal,+,+\n-,-,-\nTotal,-,+\n")) == 4


@pytest.mark.parametrize("header", ["0,1,2", "2019,2020,class"])
def test_numbers_can_be_names(tmp_path, header):
    assert len(load(tmp_path, f"{header}\n" + "1.5,7,0\n2.5,9,1\n" * 5)) == 10


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("", {}, "empty"),
        (HEADER, {}, "empty"),
        (CLEAN, {"target": "plam"}, "no column 'plam'. Did you mean 'plan'"),
        (CLEAN, {"kinds": {"cty": "numeric"}}, "Did you mean 'city'"),
        (CLEAN, {"target": "plan", "drop": ["PLAN"]}, "'plan' is the label"),
        (CLEAN, {"target": "income", "task": "classification"}, "continuous"),
        (CLEAN, {"time": "city"}, "line 2: Column 'city' .* must hold dates"),
        (CLEAN, {"time": "score"}, "line 5: The time column 'score' has a blank"),
        (CLEAN, {"header": 99}, "table.header"),
        (CLEAN, {"encoding": "klingon"}, "table.encoding"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "table.encoding"),
        (saved().encode("utf-16-le"), {}, "table.encoding"),
        (among_rows("1,2,3\n"), {}, "line 7: This row has 3 cell"),
        (among_rows(LINES[0].replace("\n", ",more\n")), {}, "line 7: This row has 8 cell"),
        ('x,y\n1,a\n2,"b\n3,a\n4,b\n', {}, "line 3: A quote"),
        (among_rows("about " + LINES[0]), {}, "line 7: Column 'income' has 'about .*table.kinds"),
        (among_rows("inf,1,1,Rome,2021-01-01,True,tea\n"), {}, "line 7: .* not a finite number"),
        ("d,y\n01/02/2024,a\n03/04/2024,b\n", {}, "line 2: Column 'd' .*table.date_order"),
        ("x;y\n1,234;a\n2,345;b\n", {}, "line 2: Column 'x' .*table.decimal"),
        ("x;y\n950;a\n2.345;b\n", {}, "line 3: Column 'x' .*table.decimal"),
        ("x,y\n" + "1,a\n2,b\n" * 50 + "l,a\n", {}, "line 102: Column 'x' has 'l'"),
        ("x,y\n1,a\n2,a\n", {}, "one class"),
        ("y\na\nb\n", {}, "a column beside the label"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, content, settings, message):
    with pytest.raises(UserError, match=f"table.csv.*{message}") as refusal:
        load(tmp_path, content, **settings)
    assert "\n" not in str(refusal.value)


def test_a_missing_file_a_folder_and_a_crowded_archive_are_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        archive.writestr("a.csv", CLEAN)
        archive.writestr("b.csv", CLEAN)
    for name, message in (("no.csv", "no such file"), ("", "not a file"), ("two.zip", "one file")):
        with pytest.raises(UserError, match=message):
            load_dataset(tmp_path / name, TableSettings())


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS"])
@pytest.mark.parametrize("name", ["t.csv.gz", "t.PARQUET", "t.jsonl.gz"])
def test_a_table_past_a_limit_is_refused(tmp_path, monkeypatch, limit, name):
    monkeypatch.setattr(limits, limit, 5)
    WRITERS[name](tmp_path / name)
    with pytest.raises(UserError, match=f"more than 5 {limit[4:].lower()}"):
        load_dataset(tmp_path / name, TableSettings())


def test_a_column_declared_numeric_takes_its_stray_text_as_blank_for_good(tmp_path):
    dataset = load(tmp_path, among_rows("1 2,1,1,Rome,,True,tea\n"), kinds={"INCOME": "numeric"})
    assert np.isnan(dataset.values[5, 0])
    assert "'1 2'" in dataset.schema.columns[0].quotes
    np.testing.assert_array_equal(predicted(tmp_path / "table.csv", dataset.schema), dataset.values)


def test_groups_times_and_dropped_columns_are_not_features(tmp_path):
    dataset = load(tmp_path, CLEAN, group="City", time="joined", drop=["visits"])
    assert dataset.schema.names == ["income", "score", "member"]
    assert dataset.groups.tolist() == pd.factorize(TABLE["city"], sort=True)[0].tolist()
    assert dataset.times.tolist() == [day.timestamp() for day in TABLE["joined"]]
    assert "Paris" not in str(dataset.schema.to_dict())


def test_regions_labels_and_postcodes_that_look_blank_or_alike_stay_distinct(tmp_path):
    rows = "NA,01234,None\nEU,1234,Some\n,1234,None\nAS,01234,Some\n"
    dataset = load(tmp_path, "region,postcode,y\n" + rows)
    region, postcode = dataset.schema.used
    assert set(region.categories) == {"", "AS", "EU", "NA"}
    assert postcode.categories == ("01234", "1234")
    assert dataset.task.classes.tolist() == ["None", "Some"]


@pytest.mark.parametrize(
    ("labels", "classes", "rows"),
    [
        ("10,2,,2.0,?", [2, 10], [1, 2, 4]),
        ("+1,-1,NA", [-1, 1], [1, 2]),
        ("+,-", ["+", "-"], [1, 2]),
        ("TRUE,false,NA", [False, True], [1, 2]),
        ("01,1", ["01", "1"], [1, 2]),
        ("a,A", ["A", "a"], [1, 2]),
        ("EU,NA", ["EU", "NA"], [1, 2]),
        ("cat,NA,dog ,dog", ["cat", "dog"], [1, 3, 4]),
    ],
)
def test_labels_get_their_type_and_unlabelled_rows_are_counted(tmp_path, labels, classes, rows):
    lines = [f"{at}.5,{label}\n" for at, label in enumerate(labels.split(","))]
    dataset = load(tmp_path, "x,y\n" + "".join(lines), target="y")
    assert repr(dataset.task.classes.tolist()) == repr(classes)
    assert dataset.rows.tolist() == rows
    assert any("without a label" in note for note in dataset.notes) == (len(rows) < len(lines))

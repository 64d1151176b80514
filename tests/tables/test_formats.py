"""What each format's own writers produce."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from knntune.datasets.loading import load_dataset
from knntune.errors import UserError
from knntune.tables.table_settings import TableSettings

from .samples import BODY, HEADER, TABLE, load, predicted

rng = np.random.default_rng(0)


def read(path, **settings):
    return load_dataset(path, TableSettings(**settings))


def test_a_very_wide_text_file_is_read(tmp_path):
    table = pd.DataFrame(rng.normal(size=(30, 7000))).add_prefix("g").assign(y=np.arange(30) % 2)
    dataset = load(tmp_path, table.to_csv(index=False))
    np.testing.assert_array_equal(dataset.values, table.iloc[:, :-1])


def test_a_folder_of_parquet_parts_is_one_table_in_the_parts_order(tmp_path, clean):
    (folder := tmp_path / "parts").mkdir()
    for number in range(20):
        TABLE[2 * number : 2 * number + 2].to_parquet(folder / f"part.{number}.parquet")
    (folder / "_SUCCESS").touch()
    np.testing.assert_array_equal(read(folder).values, clean.values)
    np.testing.assert_array_equal(predicted(folder, clean.schema), clean.values)
    TABLE.to_parquet(folder := tmp_path / "by plan.parquet", partition_cols=["plan"], index=False)
    assert read(folder, target="plan").summary() == clean.summary()


def test_parquet_from_older_writers_is_read_right(tmp_path):
    ends = np.array(["9999-12-31", "2024-01-31"] * 2, "datetime64[us]")
    table = pa.table({"end": ends, "kind": [b"p", b"q", b"q", b"p"], "y": [b"a", b"a", b"b", b"b"]})
    path = tmp_path / "x.parquet.gzip"
    parquet.write_table(table, path, compression="gzip", use_deprecated_int96_timestamps=True)
    dataset = read(path)
    assert dataset.values[:, 0].tolist() == ends.astype("datetime64[s]").astype(int).tolist()
    assert (dataset.schema.used[1].categories, dataset.task.class_names) == (("p", "q"), ("a", "b"))
    np.testing.assert_array_equal(predicted(path, dataset.schema), dataset.values)


LETTERS = ",".join("abcdefghijklmnopqrstuvwxyz")
ARFF = f"""% It's a note.
@RELATION\t'a relation'
@attribute\tdose\tinteger
@attribute 'the day' date "yy-MM-dd"
@attribute share {{50%, '%', 'it\\'s, quoted'}}
@attribute letter {{{LETTERS}}} % a comment
@attribute y {{no,yes}}
@data
1.5, 24-01-31, 50%, a, no % a comment
2.5\t'23-02-01'\t'%'\tz\tyes
?,?,'it\\'s, quoted',?,yes
{{0 7, 1 22-03-02}}
"""


def test_arff_is_read_as_weka_reads_it(tmp_path):
    dataset = load(tmp_path, ARFF, "t.arff")
    days = [pd.Timestamp(day).timestamp() for day in ("2024-01-31", "2023-02-01", "2022-03-02")]
    expected = [
        [1.5, days[0], 1, 1],
        [2.5, days[1], 0, 2],
        [np.nan, np.nan, 2, 0],
        [7, days[2], 1, 1],
    ]
    np.testing.assert_array_equal(dataset.values, expected)
    assert dataset.schema.used[2].categories == ("%", "50%", "it's, quoted")
    assert dataset.targets.tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("row", "cause"), [("1,5%d", "2 values for 5"), ("5%,?,?,?,no", "'5%' does not fit")]
)
def test_a_bad_arff_row_is_named(tmp_path, row, cause):
    with pytest.raises(UserError, match=f"line 13: .*{cause}"):
        load(tmp_path, ARFF + row, "t.arff")


def test_a_hidden_sheet_is_passed_over(tmp_path, clean):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx", engine="openpyxl") as book:
        TABLE[::-1].to_excel(book, sheet_name="Old", index=False)
        TABLE.to_excel(book, sheet_name="Data", index=False)
        book.sheets["Old"].sheet_state = "hidden"
    np.testing.assert_array_equal(read(path).values, clean.values)
    np.testing.assert_array_equal(predicted(path, clean.schema), clean.values)


@pytest.mark.parametrize(
    "lines",
    [
        "c,c,c,d,t,d,d\n,,,,,,class\n",
        "euros,a year,points,,,,\n",
        ",".join(f"What is your answer to question {n}?" for n in range(7)) + "\n",
        ",".join(["What do you say to this?"] * 7)
        + "\n"
        + ",".join(["{ImportId: QID}"] * 7)
        + "\n",
    ],
)
def test_extra_header_lines_are_never_data(tmp_path, clean, lines):
    dataset = load(tmp_path, HEADER + lines + BODY)
    assert dataset.summary() == clean.summary()
    np.testing.assert_array_equal(predicted(tmp_path / "table.csv", clean.schema), clean.values)


def test_a_first_row_of_odd_values_is_not_lost_in_silence(tmp_path):
    rows = "".join(f"{at}.5,{at}.25,{'ab'[at % 2]}\n" for at in range(40))
    with pytest.raises(UserError, match=r"line 2: Column 'u' has '<0.5'"):
        load(tmp_path, "u,v,y\n<0.5,<0.5,odd\n" + rows)
    assert "table.header" in load(tmp_path, text := "u,v,y\nlow,low,odd\n" + rows).notes[0]
    assert len(load(tmp_path, text, header=1, kinds=dict.fromkeys("uv", "numeric"))) == 41


def test_the_questions_of_a_survey_of_words_are_no_answer(tmp_path):
    answers = pd.DataFrame(rng.choice(["Agree", "Disagree"], (60, 3)), columns=["Q1", "Q2", "Q3"])
    header, body = answers.to_csv(index=False).split("\n", 1)
    dataset = load(tmp_path, f"{header}\nIs it good?,Is it cheap?,Will you return?\n{body}")
    assert (len(dataset), dataset.task.class_names) == (60, ("Agree", "Disagree"))


def test_a_first_column_of_labels_may_lack_a_name(tmp_path):
    rows = "".join(f"{'ab'[at % 2]},{at}.5,{at * at}.25\n" for at in range(30))
    dataset = load(tmp_path, "u,v\n" + rows, target="Unnamed: 0")
    assert (dataset.schema.names, dataset.values[3].tolist()) == (["u", "v"], [3.5, 9.25])


@pytest.mark.parametrize(("name", "format_name"), [("t.sav", "SPSS"), ("t.dta", "Stata")])
def test_a_format_that_is_not_read_is_named(tmp_path, name, format_name):
    with pytest.raises(UserError, match=f"{format_name} file.*Save it as CSV"):
        load(tmp_path, b"$FL2@(#) \0\0\0\0", name)


@pytest.mark.parametrize("ending", ["gz", "GZ", "bz2", "xz", "zip", "tar", "tar.gz", "zst"])
def test_a_compressed_file_is_read_like_a_plain_one(tmp_path, ending):
    table, path = (
        pd.DataFrame({"x": [1.5, 2, 4, 3], "y": list("abab")}),
        tmp_path / f"t.csv.{ending}",
    )
    if ending == "zst":
        with pa.output_stream(path) as stream:
            stream.write(table.to_csv(index=False).encode())
    else:
        table.to_csv(path, index=False)
    assert load_dataset(path, TableSettings()).values[:, 0].tolist() == table.x.tolist()

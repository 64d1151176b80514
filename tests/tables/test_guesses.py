"""A guess never destroys information: it needs the column's values to support it."""

import numpy as np
import pandas as pd
import pytest

from knntune.datasets.loading import make_dataset
from knntune.errors import UserError

from .samples import load

rng = np.random.default_rng(0)


def column_of(tmp_path, cells, **settings):
    table = pd.DataFrame(
        {"c": cells, "z": np.arange(len(cells)) / 7, "y": np.arange(len(cells)) % 2}
    )
    dataset = load(tmp_path, table.to_csv(index=False), **settings)
    return dataset.schema.columns[0], dataset.values[:, 0]


@pytest.mark.parametrize(
    ("counts", "blank"),
    [
        ({"DNS": 9, "NAT": 9, "VPN": 9}, []),
        ({"Ca": 9, "Mg": 9, "Na": 1}, []),
        ({"ca": 9, "mg": 9, "na": 9}, []),
        ({"APAC": 9, "EMEA": 9, "NA": 9}, []),
        ({"MALE": 40, "FEMALE": 40, "NA": 3, ".": 1}, ["NA", "."]),
        ({"MALE": 9, "FEMALE": 9, "NA": 9}, ["NA"]),
        ({"0": 9, "1": 9, "#NULL!": 9, "#N/A": 1}, ["#NULL!", "#N/A"]),
        ({"AABB": 9, "AaBb": 9, "aabb": 9}, []),
    ],
)
def test_a_label_is_blank_only_where_it_cannot_be_a_class(tmp_path, counts, blank):
    labels = [label for label, count in counts.items() for _ in range(count)]
    text = "x,y\n" + "".join(f"{at}.5,{label}\n" for at, label in enumerate(labels))
    dataset = load(tmp_path, text, target="y")
    assert dataset.summary()["classes"] == {k: n for k, n in counts.items() if k not in blank}
    assert all(repr(word) in " ".join(dataset.notes) for word in blank)
    kept = load(tmp_path, text, target="y", kinds={"y": "categorical"})
    assert kept.summary()["classes"] == counts


@pytest.mark.parametrize(
    ("cells", "categories"),
    [
        (["AABB", "AaBb", "aabb"], 3),
        (["AABB", "AaBb", "aabb", "CCDD"], 4),
        (["AAB", "aab", "AAB"], 2),
        (["Male", "MALE", "male", "Female", "female"], 2),
        (["iPhone"] * 8 + ["iphone", "Pixel", "pixel"], 2),
    ],
)
def test_letter_case_is_merged_only_where_it_is_a_habit(tmp_path, cells, categories):
    assert len(column_of(tmp_path, cells * 11)[0].categories) == categories


def test_an_unseen_spelling_is_not_taken_for_a_namesake_and_a_blank_is_not_sodium(tmp_path):
    genotypes, _ = column_of(tmp_path, ["AABB", "AaBb", "aabb"] * 11)
    elements, _ = column_of(tmp_path, ["Ca", "Mg", "Na"] * 11)
    assert np.isnan([genotypes.encode_cell("AAbb"), elements.encode_cell(None)]).all()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["850", "1.2K", "15.0K"], [850, 1200, 15_000]),
        (["$1.1M", "$900K", "$12"], [1.1e6, 9e5, 12]),
        ([f"{n}.5K" for n in range(999)] + ["850"], [1000 * n + 500 for n in range(999)] + [850]),
        ([f"{n} K" for n in range(280, 300)] + ["290"], [*range(280, 300), 290]),
        ([f"{n * n} seconds" for n in range(20)], [n * n for n in range(20)]),
        ([f"{n}kg" for n in range(1, 20)] + ["7", "0"], [*range(1, 20), 7, 0]),
    ],
)
def test_a_unit_is_taken_off_and_a_multiplier_is_not(tmp_path, cells, values):
    assert column_of(tmp_path, cells)[1].tolist() == values


@pytest.mark.parametrize("bare", ["850", 20_000])
def test_a_bare_number_is_refused_where_every_cell_had_a_k(tmp_path, bare):
    column, _ = column_of(tmp_path, [f"{n}K" for n in range(10, 60)])
    assert column.encode(pd.Series(["20K", None, "0"])).tolist()[::2] == [20, 0]
    with pytest.raises(UserError, match="such as 12K"):
        column.encode(pd.Series([bare]))


def test_seconds_are_not_taken_for_the_milliseconds_of_json():
    frame = pd.DataFrame({"wait": pd.to_timedelta(rng.integers(60, 9000, 50), "s")})
    dataset = make_dataset(frame, np.arange(50) % 2)
    seconds = frame.assign(wait=frame.wait.dt.total_seconds())
    np.testing.assert_array_equal(dataset.schema.encode(1000 * seconds), dataset.values)
    with pytest.raises(UserError, match="look like seconds"):
        dataset.schema.encode(seconds)


@pytest.mark.parametrize("form", ["%y-%m-%d", "%y/%m/%d", "%d-%m-%y"])
@pytest.mark.parametrize("start", ["1993", "2020"])
def test_a_year_of_two_digits_may_come_first(tmp_path, form, start):
    dates = pd.Timestamp(start) + pd.to_timedelta(rng.integers(1500, size=200), "D")
    assert column_of(tmp_path, dates.strftime(form))[1].tolist() == [d.timestamp() for d in dates]


def test_a_label_left_with_one_class_says_what_was_taken_for_blank(tmp_path):
    with pytest.raises(UserError, match=r"one class, as 'Null' means no label.*table.kinds"):
        load(tmp_path, "x,y\n" + "1.5,Null\n2.5,Alt\n" * 9)


def test_bare_numbers_of_another_size_than_those_with_a_unit_are_refused(tmp_path):
    cells = [f"{n}.2 kg" for n in range(300)] + ["85000"]
    with pytest.raises(UserError, match=r"line 302: .*'kg', and '85000'.*table.kinds"):
        column_of(tmp_path, cells)
    assert column_of(tmp_path, cells, kinds={"c": "numeric"})[1][-1] == 85_000


@pytest.mark.parametrize("name", ["Reynolds_number", "copy_number", "NO2", "ID_mm"])
@pytest.mark.parametrize(("low", "high"), [(10, 300), (500, 90_000), (10**7, 10**9)])
def test_a_measurement_is_used_whatever_its_name(name, low, high):
    cells = rng.integers(low, high, 400)
    frame = pd.DataFrame({name: cells, "z": rng.normal(size=400)})
    assert make_dataset(frame, cells > np.median(cells)).schema.columns[0].kind == "numeric"
    if high < 10**6:
        assert make_dataset(frame, frame.z > 0).schema.columns[0].kind == "numeric"


@pytest.mark.parametrize("form", ["%m/%d/%y", "%d-%b-%y"])
@pytest.mark.parametrize("years", [(1955, 1999), (1930, 1960), (1995, 2005), (2019, 2024)])
def test_years_of_two_digits_stay_in_order_and_in_their_century(tmp_path, form, years):
    dates = pd.to_datetime([f"{year}-03-24" for year in range(years[0], years[1] + 2)])
    column, values = column_of(tmp_path, dates[:-1].strftime(form))
    later = column.encode_cell(dates[-1].strftime(form))
    assert [*values, later] == [date.timestamp() for date in dates]


@pytest.mark.parametrize(
    ("cells", "remedy"),
    [
        ([*map(str, range(50)), "many"], lambda cells: cells.astype("category")),
        (["01/02/2024", "03/04/2024"] * 25 + [None], lambda c: pd.to_datetime(c, dayfirst=True)),
    ],
)
def test_a_refusal_in_python_gives_a_remedy_that_works_there(cells, remedy):
    frame, labels = pd.DataFrame({"c": cells, "z": rng.normal(size=51)}), np.arange(51) % 2
    with pytest.raises(UserError, match="pandas") as refusal:
        make_dataset(frame, labels)
    assert "table." not in str(refusal.value)
    assert len(make_dataset(frame.assign(c=remedy(frame.c)), labels)) == 51

import numpy as np
import pandas as pd
import pytest

from job import tickets
from knntune.datasets.loading import load_dataset, make_dataset
from knntune.errors import UserError
from knntune.evaluation.dependence import find_dependence
from knntune.tables.prose import is_prose
from knntune.tables.table_settings import TableSettings

TABLE = tickets(120)
WAYS = {
    "t.csv": lambda table, path: table.to_csv(path, index=False),
    "t.tsv": lambda table, path: table.assign(
        embedding=table["embedding"].map(np.array, na_action="ignore"),
        question=table["question"].str.capitalize(),
    ).to_csv(path, sep="\t", index=False),
    "t.parquet": pd.DataFrame.to_parquet,
    "t.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("name", WAYS)
def test_every_format_reads_alike_and_names_the_row_of_a_wrong_length(name, tmp_path):
    WAYS[name](TABLE, tmp_path / name)
    read, expected = (load_dataset(each, TableSettings()) for each in (tmp_path / name, TABLE))
    assert [*read.summary()["columns"].values()] == ["text", "vector", "numeric", "categorical"]
    np.testing.assert_array_equal(read.values, expected.values)
    np.testing.assert_array_equal(read.blocks["embedding"], expected.blocks["embedding"])
    assert (read.blocks["question"] != expected.blocks["question"]).nnz == 0

    short = TABLE.copy()
    short.at[0, "embedding"] = [0.5] * 11
    WAYS[name](short, tmp_path / name)
    with pytest.raises(
        UserError, match=r"(line [12]|row 1): .* 11 numbers, where the others have 12"
    ):
        load_dataset(tmp_path / name, TableSettings())
    with pytest.raises(UserError, match=r"Row 0: .* 11 numbers"):
        make_dataset(short.drop(columns="team"), short["team"])


def test_vectors_that_numpy_printed_over_many_lines(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(120, 384)).astype(np.float32)
    TABLE.assign(embedding=list(vectors)).to_csv(tmp_path / "t.csv", index=False)
    read = load_dataset(tmp_path / "t.csv", TableSettings())
    np.testing.assert_allclose(read.blocks["embedding"], vectors, atol=1e-7)


def test_other_lists_are_no_vectors():
    rng = np.random.default_rng(0)
    others = TABLE.assign(
        tags=[["a", "b"]] * 120,
        basket=[list(range(n)) for n in rng.integers(9, size=120)],
        ages=rng.choice(["[20, 30]", "[30, 40]"], 120),
    )
    kinds = load_dataset(others, TableSettings(target="team")).summary()["columns"]
    assert [kinds[name] for name in ("tags", "basket", "ages")] == ["dropped"] * 2 + ["categorical"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Why was my card declined?", True),
        ("WHY HAS MY CARD BEEN DECLINED AGAIN", True),
        ("Почему моя карта не работает", True),
        ("为什么我的卡被拒绝了", True),
        ("لماذا تم رفض بطاقتي اليوم", True),
        ("Braund, Mr. Owen Harris", False),
        ("BRAUND, MR. OWEN HARRIS", False),
        ("山田太郎", False),
        ("12 Elm Street, Springfield, IL 62701", False),
        ("12 rue de la paix, 75002 paris", False),
        ("ann.ito@example.org", False),
    ],
)
def test_sentences_are_told_from_names(text, expected):
    assert is_prose("x", [text]) == expected
    assert not is_prose("customer_name", [text])


@pytest.mark.parametrize("columns", [["question"], ["question", "plan"], ["embedding"]])
def test_copies_of_a_text_or_a_vector_stay_together(columns):
    table = TABLE.dropna().iloc[[*range(100), *range(20)]]
    found = find_dependence(make_dataset(table[columns], table["team"]))
    assert found.by == "copies"
    assert (found.dataset.records[100:] == found.dataset.records[:20]).all()

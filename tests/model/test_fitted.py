import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from knntune.datasets.loading import make_dataset
from knntune.errors import UserError
from knntune.learners import LEARNERS
from knntune.model.candidate import Candidate
from knntune.model.fitted import fit_model
from knntune.model.saved import FORMAT_VERSION, load_model, save_model
from knntune.neighbors.votes import TAPERS

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(200, 2)), columns=["a", "b"]).assign(
    c=RNG.choice(list("xyz"), 200)
)
LABELS = FRAME["a"] + RNG.normal(size=200) > 0


def test_categories_have_no_order_and_an_unseen_one_is_no_error():
    frame = pd.DataFrame({"colour": ["blue", "green", "yellow"], "x": [0, 0.4, 1]})
    model = fit_model(make_dataset(frame, list("abc")), Candidate(scaler="none"))
    assert model.predict(pd.DataFrame({"colour": ["red"], "x": [0]})) == ["a"]
    twice = make_dataset(pd.concat([frame[["colour"]]] * 2), list("aabbcc"))
    queries = pd.DataFrame({"colour": ["blue", "green", "yellow", "red"]})
    distances = fit_model(twice, Candidate(k=6)).explain(twice.schema.encode(queries)).distances
    np.testing.assert_allclose(distances[:3, 2:], distances[0, -1])
    np.testing.assert_allclose(distances[3], distances[3, 0])


def test_a_blank_favours_neither_end():
    model = fit_model(
        make_dataset(np.array([[0, 0], [10, 10]]), ["a", "b"]), Candidate(scaler="none")
    )
    assert model.predict([[9, np.nan]]) == ["b"]
    assert model.predict([[1, np.nan]]) == ["a"]


@pytest.mark.parametrize("weights", TAPERS)
def test_the_listed_votes_add_up_to_the_probabilities(weights):
    candidate = Candidate(k=7, vote=weights, class_weight="balanced")
    model = fit_model(make_dataset(FRAME[:150], LABELS[:150]), candidate)
    queries = pd.concat([FRAME[:1], FRAME[150:160], FRAME[:1].assign(a=40)])
    explanation = model.explain(model.encode(queries))
    np.testing.assert_array_equal(explanation.estimates, model.estimate(model.encode(queries)))
    np.testing.assert_array_equal(explanation.targets, LABELS.to_numpy()[explanation.rows - 1])
    in_favour = (explanation.votes * explanation.targets).sum(axis=1)
    np.testing.assert_allclose(in_favour, explanation.estimates[:, 1], atol=1e-12)
    assert (explanation.rows[0, 0], explanation.distances[0, 0]) == (1, 0)
    assert explanation.far.tolist() == [False] * 11 + [True]


@pytest.mark.parametrize("names", [[False, True], [3, 10], ["nö", "yes"], [1.0, 2.0]])
@pytest.mark.parametrize("learning", ["none", *LEARNERS])
def test_a_saved_model_gives_the_same_answers(tmp_path, names, learning):
    candidate = Candidate(np.inf, "rank", learning, k=5, smoothing=0.1)
    model = fit_model(make_dataset(FRAME, np.array(names)[LABELS.astype(int)]), candidate)
    save_model(model, tmp_path)
    loaded = load_model(tmp_path)
    assert (loaded.candidate, loaded.task.classes.dtype) == (candidate, model.task.classes.dtype)
    assert loaded.task.classes.tolist() == names
    np.testing.assert_array_equal(
        loaded.estimate(loaded.encode(FRAME)), model.estimate(model.encode(FRAME))
    )


def test_members_share_the_vote_and_are_saved_together(tmp_path):
    dataset, settings = make_dataset(FRAME, LABELS), ("none", "nonlinear")
    parts = [fit_model(dataset, Candidate(k=5, metric_learning=each)) for each in settings]
    members = (replace(p.members[0], share=s) for p, s in zip(parts, (0.75, 0.25), strict=True))
    save_model(replace(parts[0], members=tuple(members)), tmp_path)
    why, (one, other) = load_model(tmp_path).explain(dataset.values), parts
    expected = 0.75 * one.estimate(dataset.values) + 0.25 * other.estimate(dataset.values)
    np.testing.assert_allclose(why.estimates, expected)
    np.testing.assert_allclose((why.votes * why.targets).sum(axis=1), expected[:, 1], atol=1e-12)


def edit(folder, **changes):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[1000] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: edit(folder, format_version=FORMAT_VERSION + 1), "Upgrade knntune"),
        (lambda folder: edit(folder, label={"classes": [True]}), "is damaged"),
        (lambda folder: (folder / "model.json").write_text("{"), "is damaged"),
        (lambda folder: (folder / "arrays.npz").unlink(), "is damaged"),
        (lambda folder: (folder / "arrays.npz").write_bytes(b""), "is damaged"),
        (lambda folder: flip_a_bit(folder / "arrays.npz"), "is damaged"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(tmp_path, damage, message):
    save_model(fit_model(make_dataset(FRAME, LABELS), Candidate()), tmp_path)
    damage(tmp_path)
    with pytest.raises(UserError, match=message):
        load_model(tmp_path)

"""Slow, obvious twins of the search and the vote."""

import numpy as np


def minkowski(references, queries, p):
    gaps = np.abs(np.asarray(queries, float)[:, None] - np.asarray(references, float))
    largest = gaps.max(axis=2)
    if p == np.inf:
        return largest
    if p == 1:
        return gaps.sum(axis=2)
    if p == 2:
        unit = np.ldexp(1.0, np.frexp(largest)[1])  # A power of two changes no rounding.
        return unit * np.sqrt(np.square(gaps / unit[..., None]).sum(axis=2))
    ratios = gaps / np.where(largest > 0, largest, 1)[..., None]
    return largest * np.sort(ratios**p, axis=2).sum(axis=2) ** (1 / p)


def cosine(references, queries):
    lengths = np.outer(np.linalg.norm(queries, axis=1), np.linalg.norm(references, axis=1))
    return 1 - queries @ references.T / np.where(lengths > 0, lengths, 1)


def proximity(references, queries):
    """Between rows of leaves, as a distance."""
    sums = np.zeros((len(queries), len(references)))
    for theirs, own in zip(references.T, queries.T, strict=True):
        shared = own[:, None] == theirs
        sums += shared / (shared.sum(axis=1, keepdims=True).clip(1) * references.shape[1])
    return (1 - sums).clip(0)


def pairwise(function, references, queries):
    return np.array([[function(query, row) for row in references] for query in queries])


def nearest(distances, k):
    indices = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, indices, axis=1), indices


def votes(distances, k, weights="uniform"):
    """(queries, references): each one's vote, from a full matrix of distances."""
    result = np.zeros(distances.shape)
    for row, d in zip(result, distances, strict=True):
        radius = np.sort(d)[k - 1]
        seats = (d < radius) + (d == radius) * (k - (d < radius).sum()) / (d == radius).sum()
        row[seats > 0] = seats[seats > 0] * vote_weights(weights, d[seats > 0], radius)
    return result


def shares(distances, labels, k, weights="uniform", class_weight=None, sample_weight=1):
    """Each class's share of the vote."""
    result = (votes(distances, k, weights) * sample_weight) @ np.eye(labels.max() + 1)[labels]
    result *= 1 if class_weight is None else class_weight
    return result / result.sum(axis=1, keepdims=True)


def means(distances, targets, sample_weight, k, weights="uniform"):
    each = votes(distances, k, weights) * sample_weight
    return each @ targets / each.sum(axis=1)


def vote_weights(weights, d, radius):
    if weights == "distance":
        return (d == 0) * 1.0 if d.min() == 0 else 1 / d
    if weights == "similarity" and d.min() < 0:
        return np.maximum(-d, 0)
    if weights in ("triangular", "quadratic") and d.min() < radius:
        return (radius - d) ** (1 if weights == "triangular" else 2)
    return np.ones(len(d))


def winners(distances, labels, votes):
    """The class with most votes, then with the nearest row, then the first."""
    result = []
    for d, row in zip(distances, votes, strict=True):
        tied = np.flatnonzero(row >= row.max() * (1 - 1e-12))
        result.append(min(tied, key=lambda c: (d[labels == c].min(), c)))
    return np.array(result)

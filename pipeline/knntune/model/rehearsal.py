"""Use a study's kernels on a few rows, which compiles any that are not in the cache."""

from dataclasses import replace

import numpy as np

from knntune.datasets.loading import make_dataset
from knntune.learners import LEARNERS
from knntune.model.candidate import Candidate
from knntune.model.fitted import Member, embedder


def rehearse() -> None:
    """All but the scan and the trees, in about the order in which a study needs them."""
    points = np.random.default_rng(0).random((16, 2))
    embed = embedder(dataset := make_dataset(points, points[:, 0] > 0.5))
    for candidate in (Candidate(metric_learning=name) for name in ("none", *LEARNERS)):
        member = Member.of(dataset, candidate, embed(candidate), threads=1)
        replace(member, voters=replace(member.voters, casual=True)).averages(points, threads=1)

"""An explanation for a person: the leading neighbours, and the columns that make them near."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.learners.lineage import draw_rows
from knntune.model.fitted import Explanation, Floats, Model
from knntune.tables.encoded import Inputs, values_of

_HEARD = 10  # The neighbours that columns are judged by,
_STRANGERS = 50  # against so many training rows at random.
_NAMED_ROWS, _NAMED_COLUMNS = 3, 3
_LEAST_PART = 0.2  # Of the first column's, for another to be named.
_SPREAD_ROWS, _BLOCK_CELLS = 2000, 2**20


@dataclass(frozen=True, eq=False)
class Explainer:
    model: Model

    def table(self, values: Inputs, form: str, in_lists: str) -> pd.DataFrame:
        """The answers, lists about the neighbours, and a sentence. Labels take these forms."""
        model, task = self.model, self.model.task
        why = model.explain(values)
        places = model.members[0].rows.searchsorted(why.rows)
        lists = {
            "neighbor_rows": why.rows,
            "neighbor_labels": task.decode(why.targets, in_lists),
            "neighbor_distances": why.distances,
            "neighbor_votes": why.votes,
        } | ({} if model.origin.keys is None else {"neighbor_ids": model.origin.keys[places]})
        counts = np.count_nonzero(why.rows, axis=1).tolist()
        columns: dict[str, Any] = {
            name: [line[:count] for line, count in zip(lines, counts, strict=True)]
            for name, lines in lists.items()
        }
        # Those that back the answer lead, as they may be few where a rule decides.
        backing = (why.targets == task.decide(why.estimates)[:, None]) & (why.votes > 0)
        loudest = np.argsort(-why.votes - backing, 1, "stable")[:, :_HEARD]
        heard = Explanation._make(
            [why.estimates, *(np.take_along_axis(each, loudest, 1) for each in why[1:5]), why.far]
        )
        places = np.take_along_axis(places, loudest, 1)
        near = self._near_columns(values_of(values), places, heard.votes)
        reasons = self._sentences(heard, places[:, :_NAMED_ROWS], counts, near)
        table = task.answer_table(why.estimates, form)
        return table.assign(far=why.far, **columns, near_columns=near, reason=reasons)

    def _near_columns(self, values: Floats, places: NDArray[np.intp], votes: Floats) -> list[Any]:
        """Those in which the neighbours are nearer than strangers, by the column's weight."""
        known, names = self.model.origin.values, np.array(self.model.schema.names, object)
        if known is None:
            return [names[:0]] * len(values)
        strangers, wide, found = self._sample[None, :_STRANGERS], [*self.model.schema.wide], []
        size = 1 + _BLOCK_CELLS // strangers.size
        for block in (slice(start, start + size) for start in range(0, len(values), size)):
            rows, say = values[block, None], votes[block] + 1e-12
            own = np.einsum("ijc,ij->ic", self._gaps(rows, known[places[block]]), say)
            parts = self._gaps(rows, strangers).mean(axis=1) - own / say.sum(axis=1, keepdims=True)
            # The model holds no text to compare, so a wide column counts by its weight alone.
            parts[:, wide] = ~np.isnan(values[block][:, wide])
            parts *= self.model.column_weights
            first = np.argsort(-parts, axis=1, kind="stable")[:, :_NAMED_COLUMNS]
            parts = np.take_along_axis(parts, first, 1)
            named = parts > np.maximum(_LEAST_PART * parts[:, :1], 1e-9)
            found += [names[line[kept]] for line, kept in zip(first, named, strict=True)]
        return found

    def _gaps(self, rows: Floats, others: Floats) -> Floats:
        """From 0 to 1, which two categories, or two standard deviations, are apart."""
        gaps = np.fmin(np.abs(rows - others) / self._scales, 1)
        return np.where(np.isnan(rows) & np.isnan(others), 0, gaps)

    @cached_property
    def _sample(self) -> Floats:
        return draw_rows(self.model.origin.values, _SPREAD_ROWS)

    @cached_property
    def _scales(self) -> Floats:
        spreads = 2 * np.ma.masked_invalid(self._sample).std(axis=0).filled(0)
        return np.where((self.model.schema.n_categories > 0) | (spreads == 0), 1, spreads)

    def _sentences(
        self, heard: Explanation, places: NDArray[np.intp], counts: list[int], near: list[Any]
    ) -> list[str]:
        model, rows = self.model, heard.rows[:, :_NAMED_ROWS]
        keys, labels = model.origin.keys, model.task.decode(heard.targets[:, :_NAMED_ROWS], "spelt")
        names = rows if keys is None else keys[places]
        kind, sentences = model.origin.key or "row", []
        grounds = model.task.justify(heard.estimates)
        lines = (each.tolist() for each in (names, labels, heard.votes[:, :_NAMED_ROWS], heard.far))
        for *voters, far, ground, count, columns in zip(*lines, grounds, counts, near, strict=True):
            named = list(zip(*voters, strict=True))[:count]
            listed = ", ".join(
                [f"{name} ({_spelt(label)}, {vote:.1%})" for name, label, vote in named]
            )
            sentences.append(
                "Unlike any training row, so trust it less. " * far
                + f"{ground}{count:,} neighbour(s) voted, such as {kind} {listed}."
                + f" They are near in {', '.join(columns.tolist())}." * bool(len(columns))
            )
        return sentences


def _spelt(label: Any) -> str:
    return f"{label:.6g}" if isinstance(label, float) else str(label)

"""The answer to a query."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from liverank.compiled import Array, brief_kernel, inline
from liverank.ids import Id

FEW, _MOST_INSERTION_STEPS = 256, 10**7


@dataclass(repr=False, slots=True)
class Ranking:
    """Nodes and their scores, best first. The query says what `error_bound` promises."""

    nodes: list[Id]
    scores: list[float]
    error_bound: float
    since: float | None = None  # trending: the time of the earlier scores
    floor: float | None = None  # targets: the relative error holds for scores above this
    probes: int | None = None  # significant: jumps and steps taken

    def __iter__(self) -> Iterator[tuple[Id, float]]:
        return zip(self.nodes, self.scores, strict=True)

    def __len__(self) -> int:
        return len(self.nodes)

    def to_dict(self) -> dict[Id, float]:
        return dict(self)

    def __repr__(self) -> str:
        shown = [f"{node!r}: {score:.4g}" for node, score in islice(self, 10)]
        if len(self) > 10:
            shown.append(f"... {len(self) - 10:,} more")
        return f"Ranking({{{', '.join(shown)}}}, error_bound={self.error_bound:.2g})"


def best(nodes: Array, scores: Array, k: int) -> Array:
    """The indexes of the k highest scores, best first. Of equal scores, the lower node comes first."""
    k = min(k, len(nodes))
    if k and k * len(nodes) <= _MOST_INSERTION_STEPS and k <= FEW:
        chosen = np.empty(k, np.int64)
        nodes, scores = np.ascontiguousarray(nodes, np.int64), np.ascontiguousarray(scores, np.float64)
        _insert_best(nodes, scores, chosen, np.empty(k))
        return chosen
    contenders = np.flatnonzero(scores >= np.partition(scores, -k)[-k]) if k else np.arange(0)
    return contenders[np.lexsort((nodes[contenders], -scores[contenders]))[:k]]


@inline
def keep_if_best(items: Array, scores: Array, kept: int, item: int, score: float) -> int:
    """Inserts into a list that is best first, if there is a place. Returns how many it now keeps."""
    place = kept
    while place and (score > scores[place - 1] or (score == scores[place - 1] and item < items[place - 1])):
        if place < len(items):
            items[place], scores[place] = items[place - 1], scores[place - 1]
        place -= 1
    if place < len(items):
        items[place], scores[place] = item, score
    return min(kept + 1, len(items))


@brief_kernel
def _insert_best(nodes: Array, scores: Array, chosen: Array, chosen_scores: Array) -> None:
    kept = 0
    for index in range(len(nodes)):
        kept = keep_if_best(chosen, chosen_scores, kept, nodes[index] << 32 | index, scores[index])
    for place in range(kept):
        chosen[place] &= 0xFFFFFFFF

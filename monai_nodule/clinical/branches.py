"""Answers a question for every value of what is unknown, and says which unknown to settle first."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import product
from statistics import fmean
from typing import Any, TypeVar

Answer = TypeVar("Answer", bound=Hashable)
Conditions = tuple[str, ...]


@dataclass(frozen=True)
class Unknown:
    """An input's possible values, each with its words. `question` is what the user must state to settle it."""

    values: Mapping[Any, str]
    question: str = ""

    @classmethod
    def known(cls, value: Any) -> Unknown:
        """An input that has only one value."""
        return cls({value: ""})


def branches(answer: Callable[..., Answer], unknowns: Mapping[str, Unknown]) -> list[tuple[Conditions, Answer]]:
    """Each answer with the conditions that lead to it. `unknowns` are by `answer`'s keywords."""
    if not unknowns:
        return [((), answer())]
    (name, unknown), *others = unknowns.items()
    alike: dict[tuple[tuple[Conditions, Answer], ...], list[str]] = {}
    for value, words in unknown.values.items():
        alike.setdefault(tuple(branches(partial(answer, **{name: value}), dict(others))), []).append(words)
    return [
        ((" or ".join(words), *conditions) if len(alike) > 1 else conditions, outcome)
        for below, words in alike.items()
        for conditions, outcome in below
    ]


def deciding_question(answer: Callable[..., Answer], unknowns: Mapping[str, Unknown]) -> str | None:
    """The question that leaves the fewest answers open; None if there is only one answer."""
    cases = [dict(zip(unknowns, values, strict=True)) for values in product(*(u.values for u in unknowns.values()))]
    answers = [answer(**case) for case in cases]
    if len(set(answers)) == 1:
        return None

    def left_open(name: str) -> tuple[bool, float]:
        by_value, by_others = defaultdict(set), defaultdict(set)
        for case, outcome in zip(cases, answers, strict=True):
            by_value[case[name]].add(outcome)
            by_others[tuple((case | {name: None}).values())].add(outcome)
        irrelevant = all(len(outcomes) == 1 for outcomes in by_others.values())
        return irrelevant, fmean(map(len, by_value.values()))

    return unknowns[min(unknowns, key=left_open)].question

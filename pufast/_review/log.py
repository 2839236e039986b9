"""The record of a review: every draw and answer, and what they say of each row."""

from typing import NamedTuple

import numpy as np

from pufast._types import Flags, Floats, Indices


class Round(NamedTuple):
    """A random draw from the rows that were neither answered nor drawn before it."""

    step: int  # that of the round's first line in the log
    rows: Indices  # in a random order
    weight: Indices  # how many rows each stands for


class Lines(NamedTuple):
    """Consecutive lines of the log. `round` and `weight` are 0 for an answer."""

    row: Indices
    answer: Floats
    round: Indices
    weight: Indices


class Log:
    """Every draw and answer. Steps count the lines from 1, so a step of 0 is never.

    A row takes its *turn* when it and all rows before it in some list are answered. The
    list is the top of the ranking, or a random round.
    """

    def __init__(self, eligible: Flags) -> None:
        n, none = len(eligible), np.empty(0, np.intp)
        self.eligible = eligible  # unlabeled, and with a weight
        self.unanswered = eligible.copy()
        self.answer = np.full(n, np.nan)  # the latest
        self.answered_at, self.drawn_at, self.turn = np.zeros((3, n), np.intp)
        self.answered = none  # the eligible rows, in the order of their first answers
        self.rounds: list[Round] = []
        self.lines = [Lines(none, np.empty(0), none, none)]
        self.steps = self.turns = 0
        self._waiting: list[Indices] = []  # the rounds that lack some answers

    def undrawn(self) -> Indices:
        """The rows from which the next round is drawn."""
        return np.flatnonzero(self.unanswered & (self.drawn_at == 0))

    def checked(self) -> tuple[Indices, Flags]:
        """The rows whose class is known, ordered as `answered`, and the classes."""
        rows = self.answered[~np.isnan(self.answer[self.answered])]
        return rows, self.answer[rows] == 1

    def taken_at(self) -> Indices:
        """The step at which each row was drawn, or else answered; 0 if neither."""
        return np.where(self.drawn_at > 0, self.drawn_at, self.answered_at)

    def uncheckable(self) -> Indices:
        return self.answered[np.isnan(self.answer[self.answered])]

    def history(self) -> Indices:
        """The checked rows by time of answer, but none ahead of an earlier turn."""
        rows = self.checked()[0]
        rows = rows[np.argsort(self.turn[rows], kind="stable")]
        time, in_turn = self.answered_at[rows], self.turn[rows] > 0
        time[in_turn] = np.maximum.accumulate(time[in_turn])
        return rows[np.argsort(time, kind="stable")]

    def add_round(self, rows: Indices, weight: Indices) -> None:
        self.rounds.append(Round(self.steps + 1, rows, weight))
        self.drawn_at[rows] = self.steps + 1
        self._waiting.append(rows)
        number = np.full(len(rows), len(self.rounds))
        self._add(Lines(rows, np.full(len(rows), np.nan), number, weight))

    def add_answers(self, rows: Indices, answers: Floats) -> None:
        firsts = np.sort(np.unique(rows, return_index=True)[1])
        firsts = firsts[self.answered_at[rows[firsts]] == 0]
        new, steps = rows[firsts], self.steps + 1 + firsts
        self._add(Lines(rows, answers, np.zeros_like(rows), np.zeros_like(rows)))
        distinct, lasts = np.unique(rows[::-1], return_index=True)
        self.answer[distinct] = answers[::-1][lasts]
        self.answered_at[new], self.unanswered[new] = steps, False
        self.answered = np.append(self.answered, new[self.eligible[new]])

    def take_turns(self, *rankings: Indices) -> None:
        """Give a turn to the rows that are answered at the head of each list."""
        for rows in *self._waiting, *rankings:
            head = rows[: self.count_head(rows)]
            new = head[self.turn[head] == 0]
            self.turn[new] = self.turns + 1 + np.arange(len(new))
            self.turns += len(new)
        self._waiting = [rows for rows in self._waiting if self.unanswered[rows].any()]

    def count_head(self, rows: Indices) -> int:
        """How many rows of a list come before its first that has no answer."""
        return int(np.append(self.unanswered[rows], True).argmax())

    def _add(self, lines: Lines) -> None:
        self.lines.append(lines)
        self.steps += len(lines.row)

"""Figures, and the Markdown tables that they are printed in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from statistics import median


@dataclass
class Table:
    title: str
    unit: str
    #: The column that the others are given as multiples of.
    base: str | None = None
    #: By row and column, one sample for each round.
    rows: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    #: By row and column, cells of text. Their columns come last.
    notes: dict[str, dict[str, str]] = field(default_factory=dict)

    def note(self, row: str, column: str, text: str) -> None:
        self.notes.setdefault(row, {})[column] = text

    def add(self, row: str, column: str, sample: float) -> None:
        self.rows.setdefault(row, {}).setdefault(column, []).append(sample)

    def ratio(self, row: str, column: str, base: str) -> float:
        """The median of each round's own ratio, since the machine's speed drifts."""
        cells = self.rows[row]
        return median(ours / floor for ours, floor in zip(cells[column], cells[base], strict=True))

    def markdown(self) -> str:
        columns = list(dict.fromkeys(chain(*self.rows.values(), *self.notes.values())))
        lines = [[self.unit, *columns], ["---"] * (len(columns) + 1)]
        lines += [[row, *(self._cell(row, column) for column in columns)] for row in self.rows]
        return f"### {self.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def _cell(self, row: str, column: str) -> str:
        cells: Mapping[str, Sequence[float]] = self.rows[row]
        if not (samples := cells.get(column)):
            return self.notes.get(row, {}).get(column, "")
        text = figure(median(samples))
        if len(samples) > 1:
            text += f" ({figure(min(samples))}–{figure(max(samples))})"
        if self.base in cells and self.base is not None and column != self.base:
            text += f", **{self.ratio(row, column, self.base):.2f}×**"
        return text


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}"

"""Cards and their blocks. The host draws them, and their text is never markup."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from .wire import Message


@dataclass
class Text:
    """A paragraph."""

    text: str
    type: str = field(default="text", init=False)


@dataclass
class Fact:
    """One line of `Facts`."""

    label: str
    value: str


@dataclass
class Facts:
    """Labelled values."""

    facts: Sequence[Fact]
    type: str = field(default="facts", init=False)


@dataclass
class Table:
    """Each row has a cell for each column."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    type: str = field(default="table", init=False)


@dataclass
class Interval(Message):
    """An estimate and its bounds."""

    label: str
    estimate: float
    low: float
    high: float
    note: str | None = None


@dataclass
class Mark:
    """A value to compare intervals with."""

    label: str
    value: float


@dataclass
class Intervals:
    """A plot of intervals on one axis."""

    title: str
    intervals: Sequence[Interval]
    marks: Sequence[Mark] = ()
    type: str = field(default="intervals", init=False)


@dataclass
class Series:
    """One line of a plot, as (x, y) points."""

    label: str
    points: Sequence[tuple[float, float]]


@dataclass
class Lines:
    """A plot of lines."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    type: str = field(default="lines", init=False)


@dataclass
class Card:
    """A title and blocks, from top to bottom."""

    title: str
    blocks: Sequence[Text | Facts | Table | Intervals | Lines]

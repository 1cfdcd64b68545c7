"""A table for people to read, before it becomes terminal text, LaTeX or HTML."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    header: Sequence[str]  # a cell may have two lines
    sections: Sequence[Sequence[Sequence[str]]]  # groups of rows, with a rule between groups
    text_columns: int  # these come first; the rest hold numbers

"""A table that both the terminal and the report can show."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    """Text in rows and columns."""

    title: str
    headings: list[str]
    rows: list[list[str]]
    is_detail: bool = False  # a report folds it away

    @property
    def numeric(self) -> list[bool]:
        """Whether each column holds figures, which stand to the right. The first names the row."""
        return [
            column > 0 and not any(row[column].lstrip("-")[:1].isalpha() for row in self.rows)
            for column in range(len(self.headings))
        ]

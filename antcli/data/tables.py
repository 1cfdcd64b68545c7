"""Tables as people save them: any common separator, a title above the header, and empty rows."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from antcli.core.errors import AntcliError
from antcli.core.files import read_text

_SEPARATORS = ",;\t|"


def read_table(path: Path, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number and cells, by lower-case column name.

    The header is the first row that holds the `required` names, and it settles the separator.
    """
    text = read_text(path)
    try:
        for separator in _SEPARATORS:
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            rows = ([cell.strip() for cell in row] for row in reader)
            headers = ([cell.lower() for cell in row] for row in rows)
            if header := next((row for row in headers if set(required) <= set(row)), None):
                break
        else:
            raise AntcliError(f"{path} has no header; name the columns {', '.join(required)}.")
        if twice := [name for name in header if name and header.count(name) > 1]:
            raise AntcliError(f"{path} has two columns named '{twice[0]}'; rename one.")
        for row in filter(any, rows):
            cells = dict(zip(header, row + [""] * len(header), strict=False))
            if any(row[len(header) :]) or any("\n" in cells[name] for name in required):
                raise AntcliError(
                    f"{path} line {reader.line_num} does not fit the header; put each cell on one "
                    f"line, in quotes if it holds '{separator}'."
                )
            yield reader.line_num, cells
    except csv.Error as error:
        raise AntcliError(f"{path} is not a table ({error}); save it as CSV.") from None

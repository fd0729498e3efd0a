"""Reads tables that are kept as JSON: Hugging Face's metadata.jsonl, and Label Studio's exports."""

from typing import Any

import msgspec

from fitgap.data.columns import Chosen
from fitgap.data.spreadsheet import Sheet, check_size, parse_csv
from fitgap.errors import FitgapError

Record = dict[str, Any]


def parse_sheet(name: str, content: bytes, chosen: Chosen, limit: int | None = None) -> Sheet:
    """Read up to `limit` rows of a table, in the format that its name gives."""
    check_size(name, len(content))
    if not name.lower().endswith((".json", ".jsonl")):
        return parse_csv(name, content, chosen, limit)
    try:
        if name.lower().endswith(".jsonl"):
            records = msgspec.json.Decoder(Record).decode_lines(content)
        else:
            records = msgspec.json.decode(content, type=list[Record])
        records = [row for record in records[:limit] for row in _flattened(record)]
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise FitgapError(f"{name} is not a list of JSON records, in UTF-8: {error}.") from error
    header = list(dict.fromkeys(key for record in records for key in record))
    cells = ([_as_cell(record.get(key)) for key in header] for record in records)
    return Sheet(name, header, list(enumerate(cells, start=1)))


class _Value(msgspec.Struct):
    choices: list[str] = []


class _Result(msgspec.Struct):
    from_name: str = "choice"
    value: _Value = msgspec.field(default_factory=_Value)


class _Annotation(msgspec.Struct):
    result: list[_Result] = []
    was_cancelled: bool = False


def _flattened(record: Record) -> list[Record]:
    """A Label Studio task becomes a row for each annotation, as in its own CSV export."""
    if not isinstance(record.get("data"), dict) or "annotations" not in record:
        return [record]
    rows = []
    for annotation in msgspec.convert(record["annotations"], list[_Annotation]):
        answers = {r.from_name: r.value.choices for r in annotation.result if r.value.choices}
        if len(answers) == 1:  # whatever the question was called, its answer is the label
            answers["label"] = next(iter(answers.values()))
        if answers and not annotation.was_cancelled:
            rows.append(record["data"] | answers)
    return rows or [record["data"]]


def _as_cell(value: Any) -> str:
    if value is None:
        return ""
    return value.strip() if isinstance(value, str) else msgspec.json.encode(value).decode()

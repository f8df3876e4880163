"""The type of a column of answers, decided once from all its values."""

import re
from collections.abc import Callable
from typing import Any

from ipm.answers.languages import plain_width
from ipm.answers.types import date_in, literal_in
from ipm.answers.units import is_amount
from ipm.authoring.importers.cells import CellReader, collection_in, number_in
from ipm.authoring.importers.entries import RowEntry
from ipm.authoring.importers.items import is_number
from ipm.authoring.importers.options import ImportOptions
from ipm.authoring.importers.rows import BadRow, Rows, quoted

_NUMERIC = ("answer", "tolerance")
_MISFIT = "{} is no {}, unlike the rest of its column; mend or delete the row, or add --scorer match"
_MISSING = re.compile(r"n/?a|nan|-?inf|null|none|tbd|[-?\u2013\u2014]++", re.IGNORECASE)
_DATE = re.compile(r"(?:[A-Z][a-z]{2,8}\.?|\d{1,4}(?:st|nd|rd|th)?|of|[-/., ]){5,9}")
SHORT_YEAR = re.compile(r"(\d\d?/\d\d?/|\d\d[-.]\d\d[-.]|\d\d?[- ][A-Z][a-z]{2}[- ])(\d\d)")
_SERIAL = re.compile(r"[1-5]\d{4}(?:\.\d++)?")  # a spreadsheet's count of days, from 1927 to 2064
_ASKS_WHEN = re.compile(r"(?!.*\bhow m)(?:.*\b(?:when|date|wh\w+ day|wann|datum|quand|fecha)\b)", re.I | re.S)
_VERSION = re.compile(r"v?\d++(?:\.\d++)++(?:-?(?:a|b|rc|alpha|beta)\d*+)?")
ASKS_FOR_A_CODE = re.compile(r"\b(?:codes?|zip|pin|id|binary|bits?|version|release)\b", re.IGNORECASE)
_ASKS_FOR_CASE = re.compile(r"\b(?:upper|lower|title|camel|letter|swap)[- ]?case|\bcapitali[sz]|case.sensitive", re.I)


class AnswerColumn:
    """`form` is that of a typed text contract. Without one, the answers are numbers, text or structures."""

    def __init__(self, entries: list[RowEntry], rows: Rows, options: ImportOptions) -> None:
        cells = (cell for each in entries for role in _NUMERIC for cell in (each[role], *each.parts(role).values()))
        self._cells = rows.delimiter and CellReader(cells, rows.delimiter, options.decimal or rows.decimal)
        self._tolerance, self._may_have_commas = options.tolerance, rows.decimal and not options.decimal
        self._given = [_plain(entry["answer"]) for entry in entries if entry["answer"] is not None]
        self._prompts = [entry.task["prompt"] for entry in entries]
        self._values = [each for each in self._given if not _MISSING.fullmatch(str(each).strip())]
        texts = [each.strip() for each in self._values if isinstance(each, str)]
        self._texts = texts if len(texts) == len(self._values) else []
        self._orders = [first for first in (False, True) if self._all(lambda each: _date(each, first))]  # noqa: B023
        self.form = None if options.scorer or any(entry["incorrect"] for entry in entries) else self._form()
        wrapped = (isinstance(each, list) and len(each) == 1 and is_number(each[0]) for each in self._given)
        self._are_wrapped = len(self._given) > 1 and all(wrapped)  # each number is alone in a list
        self._are_numbers = self._mostly(map(_is_numeral, self._given)) and all(map(_is_numeral, self._values))
        self._are_numbers &= not self._all(lambda each: each.startswith("("))  # labels, such as (1)
        are_serials = all(_SERIAL.fullmatch(str(each)) for each in self._values) and not options.scorer
        self._are_days = self.form == "date" or (are_serials and self._mostly(map(_ASKS_WHEN.match, self._prompts)))
        versions = [each for each in texts if _VERSION.fullmatch(each) and not re.search(r"\.\d{4}$", each)]
        self._are_versions = len(versions) > len(self._given) / 2 and not all(map(_is_numeral, versions))

    def cell(self, written: Any) -> Any:
        """The value of a cell taken by itself."""
        if not isinstance(written, str):
            return written
        if self._cells:
            return self._cells.read(written)
        number = number_in(written, "point")
        return number if number is not None and str(number) == written else written  # "42", but not "042"

    def tolerance(self, written: Any) -> Any:
        """The row's own, or else that of --tolerance."""
        return distance(self._tolerance if written is None else self.cell(written))

    def value(self, entry: RowEntry) -> Any:
        """The row's answer as its column's type."""
        written = _plain(entry["answer"])
        if self._are_days and _SERIAL.fullmatch(str(written)):
            raise BadRow("the answer is a spreadsheet's count of days; format it as Date, or add --scorer fields")
        if not isinstance(written, str):
            return written[0] if self._are_wrapped else written
        is_code = bool(ASKS_FOR_A_CODE.search(entry.task["prompt"]))
        if (self._are_numbers or self.form in ("date", "quantity")) and _MISSING.fullmatch(written):
            raise BadRow(_MISFIT.format(quoted(written), self.form or "number"))
        if self.form == "date":  # as written too, since the question may ask for that form
            if len(days := {_date(written, first) for first in self._orders or (False, True)} - {None}) > 1:
                raise BadRow("the date could have its day or its month first; write YYYY-MM-DD, or add --scorer match")
            return [*days, written]
        if self.form or (_VERSION.fullmatch(written) and (self._are_versions or (is_code and written[-1] == "0"))):
            return written  # 3.10 is not 3.1
        if not isinstance(value := self.cell(entry["answer"]), str) or not self._are_numbers or len(self._given) < 2:
            return value
        if re.fullmatch(r"0\d++", written):  # AIME writes 25 as 025, but a longer one is a code
            return written if is_code or len(written) > 3 else int(written)
        marks = ("point", "comma") if "." in written and "," in written else ("point",)
        number = next((number for mark in marks if (number := number_in(_signed(written), mark)) is not None), None)
        if number is None and self._may_have_commas and number_in(written, "comma") is not None:
            raise BadRow(f"{quoted(written)} is text in the sheet; if it is a number, add --decimal comma")
        if number is None and len(self._given) > 2:
            raise BadRow(_MISFIT.format(quoted(written), "number"))
        return written if number is None else number

    def _form(self) -> str | None:
        words = {str(each).strip(" .").lower() for each in self._given}
        for form, (yes, no) in {"yes_no": ("yes", "no"), "true_false": ("true", "false")}.items():
            if self._texts and words <= {yes, no, yes[0], no[0]} and len("".join(words)) > 1:  # not just one letter
                return form
        others = [each for each in self._texts if not _is_numeral(each)]
        # Some literal must be no number, no JSON and no list of accepted answers.
        if any(each[0] in "'({[" and collection_in(each) is None for each in others) and self._all(literal_in):
            return "python"
        dates = [each for each in self._texts if not _SERIAL.fullmatch(each)]
        if self._mostly(dates) and all(_date(each, False) or _date(each, True) for each in dates):
            return "date"
        return "quantity" if self._mostly(others) and all(map(is_amount, others)) else None

    def case_matters(self) -> bool:
        """Whether most questions are about letter case, or most answers have capitals inside a word, as NaCl has."""
        inner = (re.fullmatch(r"\S*[a-z][A-Z]\S*", each) for each in self._texts)
        return bool(self._texts) and (self._mostly(inner) or self._mostly(map(_ASKS_FOR_CASE.search, self._prompts)))

    def _all(self, fits: Callable[[str], object]) -> bool:
        return len(self._texts) > len(self._given) / 2 and all(map(fits, self._texts))

    def _mostly(self, found: Any) -> bool:
        return sum(map(bool, found)) > len(self._given) / 2


def distance(tolerance: Any) -> Any:
    if tolerance is not None and not (is_number(tolerance) and 0 <= tolerance < 1e300):
        raise BadRow(f"the tolerance {quoted(tolerance)} is not a distance; write a number such as 0.01")
    return tolerance


def _date(text: str, day_first: bool) -> str | None:
    """The date, unless the text can only be read with its day and month the other way round."""
    if short := SHORT_YEAR.fullmatch(text):  # as Excel reads it
        text = f"{short[1]}{20 if short[2] < '30' else 19}{short[2]}"
    day = date_in(text, (day_first,)) if _DATE.fullmatch(text) else None
    first = re.match(r"(\d\d?)[-/.]\d", text)
    return day if day and (not first or int(first[1]) == int(day[8:] if day_first else day[5:7])) else None


def _plain(answer: Any) -> Any:
    return re.sub(r"\u00a0(?!\d)", " ", answer).strip() if isinstance(answer, str) else answer


def _signed(numeral: str) -> str:
    """Accounts write -5 as (5) or 5-."""
    return re.sub(r"^\(([\d.]++)\)$|^([\d.,]++)-$", r"-\1\2", plain_width(numeral).removeprefix("+"))


def _is_numeral(value: Any) -> bool:
    text = value if isinstance(value, str) and value.isdecimal() else _signed(str(value))
    return is_number(value) or text.isdecimal() or any(number_in(text, mark) is not None for mark in ("point", "comma"))

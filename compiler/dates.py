"""Dates as numbers, in a column or in the model's text."""

import re
from datetime import UTC, datetime

YEAR_FIRST = "write the year first, as in 2024-01-31, 2024-01 or 2024-01-31 14:30"
AS_A_NUMBER = "in the short form, days(column) makes numbers of dates"
_SECONDS_A_DAY = 86_400


def days_of(text: str) -> float | None:
    """Since 1970, if it is a date. Without a zone it is in UTC."""
    text = text.replace("/", "-")
    try:
        moment = datetime.fromisoformat(f"{text}-01" if re.fullmatch(r"\d{4}-\d\d", text) else text)
    except ValueError:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() / _SECONDS_A_DAY

"""Stata, SPSS and SAS keep a date or a duration as a number, and only its display format tells."""

import re

import numpy as np
import pandas as pd

_ORIGINS = {"Stata": "1960-01-01", "SPSS": "1582-10-14", "SAS": "1960-01-01"}
_WIDTH = r"\d*\.?\d*"
# Program → what the number counts → its formats. The first that matches holds.
_FORMATS = {
    "Stata": {
        "milliseconds long": r"%-?tc[hms:._ap]+",
        "milliseconds": r"%-?tc.*",
        "days": r"%-?t?d.*",
        "weeks": r"%-?tw.*",
        "months": r"%-?tm.*",
        "quarters": r"%-?tq.*",
        "half-years": r"%-?th.*",
    },
    "SPSS": {
        "seconds long": rf"[DM]?TIME{_WIDTH}",
        "seconds": rf"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR){_WIDTH}",
    },
    "SAS": {
        "seconds long": rf"(TIME(AMPM)?|TOD|HHMM|HOUR|MMSS|NLTIM(E|AP)|(B|E|IS)8601(T[MXZ]|LZ)){_WIDTH}",
        "seconds": (
            r"(DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM[A-Z]*|EURDFDT"
            rf"|(B|E|IS)8601(D[NTXZ]|LX)){_WIDTH}"
        ),
        "days": (
            r"(DATE|DAY|DOWNAME|JUL(DAY|IAN)|MON(NAME|TH|YY)|QTRR?|YEAR|YYMON|WEEK(DAT[EX]|DAY|[UVW])|WORDDAT[EX]"
            r"|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|NLDATE[A-Z]*|EURDF[A-Z]+|MINGUO|NENGO"
            rf"|(B|E|IS)8601DA){_WIDTH}"
        ),
    },
}
_MILLISECONDS = {"milliseconds": 1, "seconds": 1000, "days": 86_400_000}
_MONTHS = {"months": 1, "quarters": 3, "half-years": 6}


def as_displayed(column: pd.Series, shown_as: str, program: str) -> pd.Series | np.ndarray:
    """Dates, durations in hours, or else the column as it is."""
    unit = next((unit for unit, names in _FORMATS[program].items() if re.fullmatch(names, shown_as, re.I)), None)
    if unit is None or (counts := pd.to_numeric(column, errors="coerce")).count() < column.count():
        return column
    counts, origin = counts.to_numpy(float), np.datetime64(_ORIGINS[program], "ms")
    if unit.endswith(" long"):
        return counts * _MILLISECONDS[unit.removesuffix(" long")] / 3_600_000
    if unit in _MILLISECONDS:
        return origin + np.round(counts * _MILLISECONDS[unit]).astype("timedelta64[ms]")
    # Each of Stata's years has 52 weeks, and starts a new one.
    months, days = (counts // 52 * 12, counts % 52 * 7) if unit == "weeks" else (counts * _MONTHS[unit], 0 * counts)
    starts = origin.astype("datetime64[M]") + months.astype("timedelta64[M]")
    return starts.astype("datetime64[ms]") + days.astype("timedelta64[D]")

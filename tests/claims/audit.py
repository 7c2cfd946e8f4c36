"""Check every claim of a report against its table: python -m tests.claims.audit PARAMS.yaml…

Results are kept in the run's folder, as a notebook keeps them, so a second audit computes none again.
"""

import csv
import sys
import traceback
from pathlib import Path
from unittest import mock

import pandas as pd

from featrank import Study
from featrank.report.canvas import Figure
from featrank.runner.published import published
from featrank.stages import STAGES
from tests.claims import CHECKS, Case, listening, load_checks
from tests.claims.places import differences
from tests.support import ROOT

MISSING = ["", "NA", "N/A", "NaN", "nan", "?"]


def claims_made(study):
    """What the cells of the report's pages say. The brief is written with the summary."""
    # Laying a figure out takes longer than checking it, and says nothing more.
    with listening() as facts, mock.patch.object(Figure, "svg", lambda figure: figure.description):
        for stage in ("data", *study._session.methods, "merge"):
            cells = published(ROOT / "notebooks" / STAGES[stage].notebook).cells
            sources = [cell.source for cell in cells if cell.cell_type == "code"]
            code = "\n".join(sources).partition("featrank.Study.from_notebook(")[2].partition("\n")[2]
            exec(code, {"study": study})
        study.merge().disagreements  # noqa: B018 (the page tells only a few)
    study._session.recorder = None  # or each check that asks for a result would write the folder again
    return facts


def lines_in(path):
    """A file's cells as text, and whether its numbers may have decimal commas."""
    if path.suffix == ".xlsx":
        return pd.read_excel(path, header=None, dtype=str, keep_default_na=False).to_numpy().tolist(), False
    with path.open(encoding="utf-8-sig", newline="") as file:
        separator = max(",;\t", key=file.readline().count)
        file.seek(0)
        return [[cell.strip() for cell in line] for line in csv.reader(file, delimiter=separator)], separator == ";"


def typed(column, kind, has_decimal_commas):
    if kind == "date":
        return pd.to_datetime(column, dayfirst=(pd.to_numeric(column.str[:2], errors="coerce") > 20).any())
    if column.dropna().str.fullmatch(r"\d\d?[:.]\d\d[:.]\d\d").all() and kind == "number":
        return pd.to_timedelta(column.str.replace(".", ":")) / pd.Timedelta(hours=1)
    digits = column.str.replace(",", "." if has_decimal_commas else "").str.strip("$% ")
    numbers = pd.to_numeric(digits, errors="coerce")
    return numbers if kind == "number" or numbers.count() == column.count() else column


def case_of(study):
    """The file, read by pandas. The study says only which columns are in use, and of what kind."""
    params, data = study.params, study._context.data
    lines, has_decimal_commas = lines_in(Path(params.data))
    if params.header is False:
        names, rows = [f"column_{place + 1}" for place in range(len(lines[0]))], lines
    else:
        names, *rows = lines[next(place for place, line in enumerate(lines) if params.target in line) :]
    names = [" ".join(name.split()) for name in names]
    written = pd.DataFrame([row for row in rows if any(row)], columns=names)
    codes = [f"{code}{ending}" for code in params.na_values for ending in ("", ".0", ",0")]
    written = written.mask(written.isin([*MISSING, *codes]))
    kinds = {params.target: None, params.time: "date" if data.time_is_date else None}
    kinds |= {params.group: None, params.weight: None, params.fold: None}
    kinds |= {feature.name: feature.kind for feature in data.features}
    table = pd.DataFrame(
        {name: typed(written[name], kinds[name], has_decimal_commas) for name in names if name in kinds}
    )
    used = table[list(filter(None, (params.target, params.time, params.weight, params.fold)))].notna().all(axis=1)
    if used.sum() != len(data):
        sys.exit(f"pandas finds {used.sum()} rows, and the study has {len(data)}. Leave out `max_rows` and `where`.")
    return Case(table[used].reset_index(drop=True), study, written, written[used].reset_index(drop=True), lines)


def refuted(case, facts):
    """Each fact whose check fails or cannot read the table, and how."""
    load_checks()
    for fact in facts:
        try:
            CHECKS[fact.kind](case, **fact.values)
        except Exception as error:
            yield fact, "".join(traceback.format_exception(error, limit=-1)[1:])


def audit(path):
    """Print how many of a report's claims hold, and return the number that do not."""
    study = Study.from_notebook({"params": path.resolve()})
    facts = claims_made(study)
    failures = list(refuted(case_of(study), facts))
    for quantity, shown in (apart := differences(study)).items():
        print(f"{quantity} differs: {shown}")
    for fact, how in failures:
        print(f"{fact}\n{how}")
    print(f"{path}: {len(facts) - len(failures)} of {len(facts)} claims hold", flush=True)
    return len(failures) + len(apart)


if __name__ == "__main__":
    sys.exit(sum(audit(Path(path)) for path in sys.argv[1:]) > 0)

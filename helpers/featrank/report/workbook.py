"""report.xlsx: the ranking, the audit trail, the columns and each stage's tables, one to a sheet."""

from pathlib import PurePath

from featrank.merge.ranking import Merged
from featrank.methods.context import Context
from featrank.report.audit import audit_trail
from featrank.stages import STAGES
from featrank.store.workbook import as_xlsx
from featrank.wording import topic, wording


def workbook(merged: Merged, context: Context) -> bytes:
    """The workbook of a run. Apart from the audit trail, a sheet holds what the CSV file of its name holds."""
    say = wording(context.params.language)
    tables = {
        "ranking": merged.table.reset_index(),
        "audit": audit_trail(merged, context),
        "columns": context.data.reading.table(say),
    }
    for stage in STAGES:
        if stage in merged.results:
            tables |= {PurePath(file).stem: table for file, table in merged.results[stage].files().items()}
    # A new method's table needs no entry in the catalogue: it goes by its file's name.
    named = topic("workbook")["labels"]
    return as_xlsx({str(say(f"workbook.{name}")) if name in named else name: table for name, table in tables.items()})

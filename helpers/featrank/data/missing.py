"""What counts as a missing value."""

# In any letter case. "None" is not here: in a column of words it is a category.
MISSING_WORDS = frozenset(
    {
        *("", "na", "n/a", "nan", "null", "?", "<na>", "nat", "\\n"),
        *("inf", "-inf", "+inf", "infinity", "-infinity", "+infinity", "∞", "-∞"),
        *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"),
    }
)
# These stand for “nothing” only among numbers and dates.
PLACEHOLDERS = frozenset({"none", "-", "--", "–", "—", ".", "0000-00-00", "0000-00-00 00:00:00"})


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING_WORDS

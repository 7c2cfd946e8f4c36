"""A column of text as its distinct values, so that each is interpreted once."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from featrank.data.columns import TRUE_WORDS, Column
from featrank.data.missing import MISSING_WORDS, PLACEHOLDERS
from featrank.data.numbers import BARE_CODE, Numerals, split_numerals
from featrank.data.reading.raw import as_labels, is_text
from featrank.facts import Fact, fact

# Up to this share of a column may be words, and it is still a column of numbers or dates.
MAX_STRAY_SHARE = 0.1
_YES_OR_NO = TRUE_WORDS | {"false", "no", "n", "f", "否"}
# A piece of Arrow's plain strings holds 2 GB, and pandas 2.2 cannot join the large kind.
_TEXTS_PER_PIECE = 100_000
# Non-breaking, thin and full-width spaces, which come with text from the web and look like plain ones.
_OTHER_SPACES = "[\u00a0\u2007\u2009\u202f\u3000]"
# Card and account numbers, whose last digits a float would round away.
_LONG_CODE = r"[0-9]{16,}"
# pandas writes whole numbers so wherever a column has a gap.
_WHOLE = r"^(-?[0-9]+)\.0+$"


@dataclass(frozen=True)
class Words:
    name: str
    texts: pd.Series
    codes: np.ndarray  # each row's position in `texts`; −1 for missing
    counts: np.ndarray
    numerals: Numerals | None
    is_declared: bool  # whether the texts are the categories of a typed column, which stay as they are

    @classmethod
    def of(cls, name: str, cells: pa.ChunkedArray, missing: list[str], *, may_be_numbers: bool) -> "Words":
        if is_declared := pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        is_written = is_text(cells.type) and not is_declared
        encoded = pc.dictionary_encode(pc.cast(as_labels(cells), pa.large_string()).combine_chunks())
        distinct = encoded.dictionary
        starts = range(0, len(distinct), _TEXTS_PER_PIECE)
        pieces = [pa.concat_arrays([distinct.slice(start, _TEXTS_PER_PIECE)]).cast(pa.string()) for start in starts]
        texts = pd.Series(pd.arrays.ArrowExtensionArray(pa.chunked_array(pieces, pa.string())))
        positions = encoded.indices.to_numpy()
        if texts.str.contains(_OTHER_SPACES).any():
            merged, tidy = pd.factorize(texts.str.replace(_OTHER_SPACES, " ", regex=True))
            texts, positions = pd.Series(tidy), merged[positions]
            missing = [re.sub(_OTHER_SPACES, " ", text) for text in missing]
        blanks = MISSING_WORDS if is_written or pa.types.is_floating(cells.type) else {""}
        is_listed = _whole(texts).isin([re.sub(_WHOLE, r"\1", text) for text in missing]) if missing else False
        present = ~(texts.str.lower().isin(blanks) | is_listed).to_numpy(bool)
        codes = np.where(present, np.cumsum(present) - 1, -1)[positions]
        texts = texts[present].reset_index(drop=True)
        counts = np.bincount(codes[codes >= 0], minlength=len(texts))
        numerals = split_numerals(texts, counts) if may_be_numbers and len(texts) else None
        return cls(name, texts, codes, counts, numerals, is_declared)

    @cached_property
    def labels(self) -> pd.Series:
        """Each text as the name of something: it keeps its spelling, except that 1.0 is 1."""
        return self.texts if self.is_declared else _whole(self.texts)

    @staticmethod
    def are_flags(labels: list[str]) -> bool:
        return len(labels) <= 40 and {label.lower() for label in labels} <= _YES_OR_NO

    def spread(self, per_text: np.ndarray) -> np.ndarray:
        return np.append(per_text.astype(float), np.nan)[self.codes]

    @property
    def are_codes(self) -> bool:
        """Whether the texts are digits that a number would spoil, and repeat as amounts and timestamps would not."""
        if len(self.texts) > self.counts.sum() / 2:
            return False
        texts = self.labels
        is_padded = texts.str.startswith("0").any() and texts.str.len().nunique() == 1
        return bool(texts.str.fullmatch(BARE_CODE if is_padded else _LONG_CODE).all())

    def as_category(self) -> Column:
        codes, distinct = pd.factorize(self.labels)
        labels = distinct.tolist()
        if self.are_flags(labels) and not self.is_declared:
            folded = [label.lower() for label in labels]
            # Each spelling becomes the commonest one of its word.
            commonest = {folded[code]: code for code in np.argsort(self.counts, kind="stable")}
            codes = np.array([commonest[word] for word in folded], int)
        return Column(self.name, "category", self.spread(codes), labels).as_category()

    def judge_strays(self, values: np.ndarray, kind: str) -> tuple[bool, tuple[Fact, ...]]:
        """Whether the column is of `kind` despite the texts whose `values` are NaN, and what to warn of."""
        read = ~np.isnan(values)
        stray = ~read & ~self.texts.str.lower().isin(PLACEHOLDERS).to_numpy(bool)
        good, bad = int(self.counts[read].sum()), int(self.counts[stray].sum())
        if not bad or good < bad:
            return good > bad, ()
        about = {"columns": [self.name], "of": kind, "examples": self.texts[stray].iloc[:3].tolist()}
        # Beside 0, 1 and 2, the text “3+” is one more level, not a slip.
        is_scale = read.sum() <= 10 and bool(self.texts[stray].str.contains(r"\d").all()) and bad > 2
        few = bad <= MAX_STRAY_SHARE * (good + bad) or (bad <= 2 and good >= 3 * bad)
        # One or two words among many different numbers stand for “no value”, however often they occur.
        if (few or (stray.sum() <= 2 and read.sum() > 20)) and not is_scale:
            return True, (fact("columns.strays", count=bad, **about),)
        if stray.sum() > 10 or (good < 3 * bad and read.sum() <= 10) or is_scale:
            return False, ()  # codes, of which some happen to be digits
        return False, (fact("columns.mixed", **about),)


def _whole(texts: pd.Series) -> pd.Series:
    # pandas 2.3.3 refuses a backreference on Arrow's strings.
    are_whole = texts.str.match(_WHOLE)
    return texts.mask(are_whole, texts.str.replace(r"\.0+$", "", regex=True)) if are_whole.any() else texts

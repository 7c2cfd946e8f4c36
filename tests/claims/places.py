"""Each quantity as every place shows it: the CSV file, the pages' tables, the figures and the sentences.

The sentences are checked against the raw table, so a place that agrees with them is right too.
"""

import re
from collections import defaultdict

import pandas as pd
from bs4 import BeautifulSoup

_NUMBER = r"−?[\d,]+(?:\.\d+)?(?:e[+−]\d+)?"


def printed(text):
    """A number as it is written, with half a unit of its last digit."""
    digits, _, power = re.search(_NUMBER, text)[0].replace("−", "-").replace(",", "").partition("e")
    unit = 10.0 ** int(power or 0)
    return float(digits) * unit, (1 if "<" in text else 0.501) * unit / 10 ** len(digits.partition(".")[2])


def drawn(value):
    return value, 1e-5 * abs(value)


def table_in(piece):
    rows = [row.select("th, td") for row in BeautifulSoup(piece.markup, "html.parser").table.select("tr")]
    heads, *cells = [[cell.text for cell in row] for row in rows]
    return pd.DataFrame(cells, [row[0].contents[0].rstrip() for row in rows[1:]], heads)


def bars_in(figure):
    """Each bar's length, and the ends of its whisker."""
    (ax,) = figure.axes
    return [
        (bar.get_width(), *line[:, 0]) for bar, line in zip(ax.patches, ax.collections[0].get_segments(), strict=True)
    ]


def quantities(study):
    """(quantity, feature) → place → a text, or a number with its tolerance. The pages must be in English."""
    found, summary = defaultdict(dict), study.merge()
    if "evidence" not in summary.result.results:
        return found
    file, listed, weighed = study.importances().set_index("feature"), table_in(summary.listing()), study.evidence()
    for name, row in table_in(weighed.listing()).iterrows():
        card = BeautifulSoup(study.feature(name).card().markup, "html.parser") if name == file.index[-1] else None
        found["verdict", name] = {"summary": listed.at[name, "verdict"], "evidence": row["verdict"]}
        found["verdict", name] |= {"card": card.select_one(".verdict").text} if card else {}
        if pd.notna(share := file.at[name, "share"]):
            found["share", name] = {"file": drawn(100 * share), "evidence": printed(row["share"])}
            found["share", name]["summary"] = printed(listed.at[name, "share"])
    signals = [] if study.params.feature_groups else weighed.result.signals
    for name, bar in zip(signals, bars_in(summary.plot()) if signals else (), strict=False):
        for quantity, value in zip(("share", "share_low", "share_high"), bar, strict=True):
            found[quantity, name] |= {"file": drawn(100 * file.at[name, quantity]), "figure": drawn(value)}
    lines = dict(
        zip(summary.leaders(), BeautifulSoup(summary.brief_page(), "html.parser").select("ol li"), strict=False)
    )
    for name, line in lines.items():
        found["share", name] |= {"brief": printed(bar.text)} if (bar := line.select_one(".share")) else {}
    if "effects" in summary.result.results and study.effects().plot():
        _add_effects(found, study, file, listed, lines)
    return found


def _add_effects(found, study, file, listed, lines):
    effects, scale = study.effects(), 100 if study._context.data.target.classes else 1
    page, names = table_in(effects.listing()), effects.table.dropna(subset="effect").index
    lines = {
        "brief": lines,
        "summary's line": BeautifulSoup(study.merge().opening().markup, "html.parser").select("li"),
    }
    lines["summary's line"] = dict(zip(lines["brief"], lines["summary's line"], strict=False))
    for name, bar in zip(names, bars_in(effects.plot()), strict=False):
        row, told = file.loc[name], effects._told(name)
        for quantity, value, text in zip(
            ("effect", "effect_low", "effect_high"), bar, page.loc[name].iloc[2:], strict=False
        ):
            found[quantity, name] = {
                "file": drawn(scale * row[quantity]),
                "figure": drawn(value),
                "table": printed(text),
            }
        places, gap = found["effect", name], told.effect.gap
        heights = told.bands().loc[[gap.start, gap.end], "adjusted"]  # as the feature's own figure draws them
        places["curve"] = drawn(scale * heights.diff().iloc[1])
        if not gap.is_clear:
            continue
        places["summary"] = printed(listed.at[name, "effect"])
        found["contrast", name] = {"summary": listed.at[name, "from → to"].partition(", for the class")[0]}
        found["contrast", name]["table"] = " → ".join(page.loc[name, ["from", "to"]])
        texts = {place: each[name].text for place, each in lines.items() if name in each}
        for place, text in (texts | {"sentence": effects.sentence(name)}).items():
            size, way = re.search(rf" ({_NUMBER})(?: \S+)? (higher|lower) ", text).groups()
            places[place] = printed(("−" if way == "lower" else "") + size)
        if said := effects.sentence(name).partition("ratio is")[2]:
            found["ratio", name] = {"file": drawn(row["ratio"]), "sentence": printed(said)}
            found["ratio", name]["table"] = printed(page.loc[name].filter(like="ratio").item())


def differences(study):
    """The quantities that have more than one value."""

    def agree(values):
        if any(isinstance(value, str) for value in values):
            return len(set(values)) == 1
        return all(abs(one - other) <= slack + more + 1e-12 for one, slack in values for other, more in values)

    found = quantities(study.with_params(language="en") if study.params.language != "en" else study)
    return {quantity: places for quantity, places in found.items() if not agree(list(places.values()))}

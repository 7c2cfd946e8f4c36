"""An interaction's facts and its figure."""

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from featrank.data.dataset import Dataset
from featrank.facts import Fact, fact
from featrank.methods.effects.two_way import TwoWay
from featrank.report import canvas
from featrank.report.band_axis import BandAxis
from featrank.report.canvas import GREY, Figure, Sheet, drawing, figure_of, label
from featrank.report.effect_facts import amount, levels, place, subject


def facts(data: Dataset, table: TwoWay) -> list[Fact]:
    """That the two act together, and the cell that shows it best."""
    pair, cell = table.pair, table.telling_cell
    against = data.target.classes[pair["against"]] if pair["against"] >= 0 else None
    about = {"subject": subject(data, pair["output"]), "against": against}
    found = pair[["feature", "partner", "q_value"]].to_dict()
    together = fact("effects.interaction", **found, **about, size=amount(data, pair["size"]))
    if cell is None:
        return [together]
    group, band = cell.name
    conditions = [
        place(data.features[data.position(name)], each, whole=True, name="condition")
        for name, each in zip(
            table.names, (table.bands(table.names[0]).loc[band], table.groups.loc[group]), strict=True
        )
    ]
    seen, additive = levels(data, cell["seen"], cell["additive"])
    return [together, fact("effects.cell", **about, conditions=conditions, seen=seen, additive=additive)]


def plot(data: Dataset, table: TwoWay, sheet: Sheet, ax: Axes | None = None) -> Figure:
    say, (first, second) = sheet.say, (data.features[data.position(name)] for name in table.names)
    axis = BandAxis(data, first, table.bands(first.name), say)
    ticks = [say(place(second, group, whole=True, name="tick")) for _, group in table.groups.iterrows()]
    names = [label(f"{second.name}: {tick}", 42, 2) for tick in ticks]
    height = axis.height + 0.2 * sum(1 + name.count("\n") for name in [*names, ""])
    with drawing(ax, say.paragraph(*facts(data, table)), sheet=sheet, height=height) as ax:
        for group, colour in zip(table.groups.index, canvas.PALETTE, strict=False):
            cells = table.cells[table.cells.index.get_level_values("group") == group].droplevel("group")
            axis.draw(ax, cells["additive"], colour, faint=True)
            axis.draw(ax, cells["seen"], colour)
        axis.finish(ax, table.pair["output"], table.pair["against"])
        handles = [Line2D([], [], color=colour, marker="o") for colour in canvas.PALETTE[: len(names)]]
        handles.append(Line2D([], [], color=GREY, linestyle="--", marker="x"))
        canvas.legend_above(ax, handles, [*names, say("effects.without_pair")], 2)
    return figure_of(ax)

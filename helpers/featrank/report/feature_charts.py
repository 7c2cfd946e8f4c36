"""Small figures of one feature: its values, the target against it, and its SHAP values."""

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from featrank.data.dataset import Dataset, Feature, even_sample
from featrank.data.dates import date_label
from featrank.merge.profile import MOST_LEVELS, Profile
from featrank.report.canvas import BLUE, GREY, SMALL, Figure, drawing, figure_of, label, plain_numbers, rows_height
from featrank.report.charts import name_rows
from featrank.words import percent

_HISTOGRAM_ROWS = 50_000


def _size(feature: Feature, levels: list[str]) -> dict[str, float]:
    plot = max(SMALL["height"], rows_height(levels, row=0.19, around=1.1) if feature.levels else 0)
    return SMALL | {"height": plot + 0.16 * _title(feature).count("\n")}


def _title(feature: Feature) -> str:
    return label(f"{feature.name} ({feature.unit})" if feature.unit else feature.name, 30)


def _feature_axis(ax: Axes, feature: Feature, remark: str = "") -> None:
    ax.set_xlabel(_title(feature) + remark)
    plain_numbers(ax.xaxis, 2 if feature.kind == "date" else 4)
    if feature.kind == "date":
        ax.xaxis.set_major_formatter(FuncFormatter(lambda days, _: date_label(round(days))))


def _level_axis(ax: Axes, feature: Feature, levels: list[str]) -> None:
    name_rows(ax, levels)
    figure = figure_of(ax)
    # Over the whole figure, a long name has the room that the levels take from the axes.
    (figure.suptitle if isinstance(figure, Figure) else ax.set_title)(_title(feature), size=9.5)


def _level_labels(names: list[str]) -> list[str]:
    return [label(name, 15, 3) for name in names]


def histogram(ax: Axes, values: np.ndarray) -> int:
    """Draw all but the far tails, and return how many values those hold."""
    if not len(values):
        return 0
    low, high = np.quantile(values, [0.005, 0.995])
    inside = values[(values >= low - (high - low) / 2) & (values <= high + (high - low) / 2)] if high > low else values
    drawn = inside[even_sample(len(inside), _HISTOGRAM_ROWS, 0)]
    whole = np.ptp(drawn) <= 40 and not (drawn % 1).any()
    bins = int(np.clip(np.sqrt(len(drawn)), 5, 30))
    sns.histplot(
        x=drawn, bins=bins, discrete=whole, stat="percent", element="step", color=BLUE, alpha=0.75, linewidth=0, ax=ax
    )
    ax.set_ylabel("% of rows")
    plain_numbers(ax.yaxis, 4)
    return len(values) - len(inside)


def distribution(data: Dataset, profile: Profile, ax: Axes | None = None) -> Figure:
    feature, table = profile.feature, profile.table
    levels = _level_labels(table["label"].tolist())
    with drawing(ax, f"The distribution of {feature.name}.", **_size(feature, levels)) as ax:
        if feature.levels:
            ax.barh(range(len(table)), table["rows"], 0.7, color=BLUE)
            _level_axis(ax, feature, levels)
            ax.set_xlabel("rows")
            plain_numbers(ax.xaxis, 3)
        else:
            values = feature.original(data.X[:, data.position(feature.name)])
            missing = np.isnan(values)
            outside = histogram(ax, values[~missing])
            remarks = [f"{percent(missing.mean())} missing"] * bool(missing.any()) + [f"{outside:,} off scale"] * bool(
                outside
            )
            _feature_axis(ax, feature, f"\n({', '.join(remarks)})" if remarks else "")
    return figure_of(ax)


def target_against(data: Dataset, profile: Profile, ax: Axes | None = None) -> Figure:
    feature, table, target = profile.feature, profile.table, data.target
    levels = _level_labels(table["label"].tolist())
    if target.classes:
        title = f"share of {target.name} = {target.classes[profile.outcome if len(target.classes) > 2 else 1]}"
    else:
        title = f"mean {target.name}" + f" ({target.unit})" * bool(target.unit)
    with drawing(ax, f"The target against {feature.name}: {profile.direction()}.", **_size(feature, levels)) as ax:
        limits = (0, 1) if target.classes else (-np.inf, np.inf)
        low, high = (np.clip(table["mean"] + side * 2 * table["error"], *limits) for side in (-1, 1))
        if feature.levels:
            ax.hlines(range(len(table)), low, high, color=BLUE, alpha=0.4, linewidth=3)
            ax.plot(table["mean"], range(len(table)), "o", color=BLUE, markersize=5)
            _level_axis(ax, feature, levels)
            ax.set_xlabel(label(title, 20, 3))
        else:
            present = table["value"].notna()
            x = feature.original(table["value"][present].to_numpy())
            ax.fill_between(x, low[present], high[present], color=BLUE, alpha=0.15, linewidth=0)
            ax.plot(x, table["mean"][present], "o-", color=BLUE, markersize=4)
            for mean in table["mean"][~present]:
                ax.axhline(mean, color=GREY, linestyle="--", linewidth=1.2)
            _feature_axis(ax, feature, "" if present.all() else "\n(dashed: where missing)")
            ax.set_ylabel(label(title, 22, 3))
        mean_axis = ax.xaxis if feature.levels else ax.yaxis
        plain_numbers(mean_axis, 3 if feature.levels else 4)
        if target.classes:
            mean_axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.6g}%"))
    return figure_of(ax)


def dependence(feature: Feature, values: np.ndarray, shap: np.ndarray, title: str, ax: Axes | None = None) -> Figure:
    """One dot for each row: its value of the feature against its SHAP value."""
    missing = np.isnan(values)
    codes = np.where(missing, MOST_LEVELS + 1, np.minimum(values, MOST_LEVELS))
    present, rows = np.unique(codes, return_inverse=True)
    names = {MOST_LEVELS + 1: "missing"} | (
        {MOST_LEVELS: "other levels"} if len(feature.levels) > MOST_LEVELS + 1 else {}
    )
    levels = _level_labels([names.get(code) or feature.label(code) for code in present]) if feature.levels else []
    dots = {"s": 9, "alpha": 0.55, "linewidth": 0, "rasterized": True}
    with drawing(ax, f"The SHAP values of {feature.name} against its values.", **_size(feature, levels)) as ax:
        if feature.levels:
            sns.scatterplot(
                x=shap, y=rows + np.random.default_rng(0).uniform(-0.28, 0.28, len(rows)), color=BLUE, ax=ax, **dots
            )
            _level_axis(ax, feature, levels)
            ax.axvline(0, color=GREY, linewidth=0.8)
            ax.set_xlabel(label(title, 20, 3))
            plain_numbers(ax.xaxis, 3)
        else:
            sns.scatterplot(x=feature.original(values), y=shap, color=BLUE, ax=ax, **dots)
            ax.plot(
                np.zeros(missing.sum()),
                shap[missing],
                "_",
                color=GREY,
                markersize=14,
                transform=ax.get_yaxis_transform(),
                rasterized=True,
            )
            ax.update_datalim([(0, value) for value in shap[missing]], updatex=False)
            ax.autoscale_view()
            ax.axhline(0, color=GREY, linewidth=0.8)
            _feature_axis(ax, feature, "\n(grey marks: missing)" * bool(missing.any()))
            ax.set_ylabel(label(title, 22, 3))
            plain_numbers(ax.yaxis, 4)
    return figure_of(ax)

"""The one model that checks parameters, whether they come from a file, a cell or a call."""

import datetime
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from featrank.errors import InputError, unknown
from featrank.facts import fact
from featrank.params.table_files import is_pattern, table_root
from featrank.stages import METHODS, STAGES

DEFAULT_XGBOOST = {"max_depth": 5, "learning_rate": 0.03, "n_estimators": 300}
DEFAULT_FOREST = {"n_estimators": 100, "min_samples_leaf": 5, "max_features": "sqrt"}
# The tables that need no file.
BUILT_IN_TABLES = (
    *("demo", "demo:panel", "demo:credit", "demo:churn", "demo:claims"),
    *("sklearn:iris", "sklearn:wine", "sklearn:breast_cancer", "sklearn:diabetes"),
)
ESTIMATORS = ("linear", "logistic", "forest", "xgboost", "lightgbm")
# The keys besides `data` that take an object in Python.
OBJECT_KEYS = ("model", "estimator", "baseline")
# The cache's folder for tables and models that were given as objects.
INPUTS = ".inputs"
LANGUAGES = sorted(path.parent.name for path in Path(__file__).parents[1].glob("wording/*/language.toml"))
# File systems allow 255 bytes, and "-selected" may be added.
MAX_NAME_BYTES = 240
_PATH_CHARACTERS = re.compile(r"[/\\\x00-\x1f]" if os.name != "nt" else r'[/\\\x00-\x1f<>:"|?*]')
_MOMENT = re.compile(r"-?\d[-+\d/.:TQZ 年月日]*")


def _as_text(value: Any) -> Any:
    """YAML and papermill turn a column named 2020 into a number, and `yes` into True."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float | datetime.date | os.PathLike | tuple) else value


def _plain(value: Any) -> Any:
    """NumPy and pandas values, tuples and sets, as what YAML and JSON can hold."""
    if isinstance(value, Mapping):
        return {_as_text(_plain(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | range):
        return [_plain(item) for item in (sorted(value, key=str) if isinstance(value, set) else value)]
    return value.tolist() if hasattr(value, "tolist") else value


def on_one_line(name: Any) -> Any:
    """A column's name, or the names in a list or a mapping, with a space for each line break."""
    if isinstance(name, dict):
        return {on_one_line(key): value for key, value in name.items()}
    if isinstance(name, list):
        return list(map(on_one_line, name))
    return re.sub(r"[^\S\r\n]*[\r\n]\s*", " ", name) if isinstance(name, str) else name


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | dict) else [value]


Text = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[list[Text], BeforeValidator(_as_list)]


class Params(BaseModel):
    """Every key, with its default. docs/parameters.md says what each means."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    data: Text | None = None  # None for a DataFrame
    target: Text | Annotated[list[Text], Field(min_length=1)] = "label"
    name: Text = "table"
    out: Text = "reports"
    language: Text = "en"
    task: Literal["auto", "regression", "binary", "multiclass", "count", "survival"] = "auto"
    positive: Text | None = None
    event: Text | None = None
    horizon: float | None = None
    exposure: Text | None = None
    auc_threshold: float | None = None
    features: Names | None = None
    drop: Names = []
    categorical: Names = []
    time: Text | None = None
    group: Text | None = None
    weight: Text | None = None
    fold: Text | None = None
    structure: Literal["auto", "none"] = "auto"
    trusted: Names = []
    controls: Names = []
    keep: Names = []
    size: Annotated[list[Annotated[int, Field(ge=1)]], BeforeValidator(_as_list)] | None = None  # the least, the most
    min_iv: float | None = Field(default=None, ge=0)
    estimator: Any = None
    bins: dict[Text, Annotated[list[Text | list[Text]], Field(min_length=1)]] = {}
    relative: Literal["demean", "rank"] | None = None
    gap: int = Field(default=0, ge=0)
    feature_groups: dict[Text, Names] = {}
    by: Text | None = None
    where: dict[Text, Text] = {}
    header: int | Literal[False] | None = None
    encoding: Text = "utf-8"
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    sheet: int | Text | None = None
    na_values: dict[Text, Names] | Names = []
    special_values: dict[Text, Names] | Names = []
    contrasts: dict[Text, Annotated[list[Text], Field(min_length=2, max_length=2)]] = {}
    methods: Names = METHODS
    xgboost_params: dict[str, Any] = DEFAULT_XGBOOST
    forest_params: dict[str, Any] = DEFAULT_FOREST
    model: Any = None
    baseline: Any = None  # a path, a value of `time` as text, or a table in memory
    shap_rows: int = Field(default=1_000_000, ge=1)
    sample_rows: int = Field(default=30_000, ge=20)
    max_rows: int = Field(default=10_000_000, ge=20)
    fdr: float = Field(default=0.1, gt=0, lt=1)
    seed: int = Field(default=0, ge=0, lt=2**31)

    @field_validator(
        *("target", "features", "drop", "categorical", "time", "group", "weight", "fold", "trusted", "controls"),
        *("keep", "by", "where", "na_values", "special_values", "event", "exposure", "bins"),
    )
    @classmethod
    def _as_columns_are_named(cls, names: Any) -> Any:
        return on_one_line(names)

    @field_validator("baseline")
    @classmethod
    def _text_or_table(cls, baseline: Any) -> Any:
        return str(baseline) if is_moment(baseline) else _as_text(baseline)

    @field_validator("name")
    @classmethod
    def _stays_in_out(cls, name: str) -> str:
        if name != folder_name(name):
            raise InputError(fact("params.bad_name", given=name, nearest=folder_name(name)))
        return name

    @field_validator("size")
    @classmethod
    def _as_range(cls, size: list[int]) -> list[int]:
        if len(size) not in (1, 2) or size[0] > size[-1]:
            raise InputError(fact("selection.bad_size", given=str(size)))
        return [size[0], size[-1]]

    @field_validator("estimator")
    @classmethod
    def _known_estimator(cls, estimator: Any) -> Any:
        if isinstance(estimator, str) and estimator not in ESTIMATORS and not is_kept_input(estimator):
            raise unknown("estimator", estimator, ESTIMATORS)
        return estimator

    @field_validator("language")
    @classmethod
    def _known_language(cls, language: str) -> str:
        if language not in LANGUAGES:
            raise unknown("language", language, LANGUAGES)
        return language

    @field_validator("header", mode="before")
    @classmethod
    def _row_or_false(cls, header: Any) -> Any:
        header = {"false": False, "true": 1}.get(str(header).lower(), header)
        if header is not False and not (str(header).isdigit() and int(header) >= 1):
            raise InputError(fact("params.bad_header", given=str(header)))
        return header

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
        except LookupError:
            raise unknown("encoding", encoding, ["utf-8", "gb18030", "cp1252", "utf-16"]) from None
        return encoding

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str) -> str:
        separator = {"\\t": "\t", "tab": "\t"}.get(separator, separator)
        if len(separator) != 1 or separator in '"\r\n':
            raise InputError(fact("params.bad_separator", given=separator))
        return separator

    @field_validator("methods")
    @classmethod
    def _known_methods(cls, methods: list[str]) -> list[str]:
        asked = [name.strip() for names in methods for name in names.split(",") if name.strip()]
        for name in asked:
            if name not in STAGES and name != "all":
                raise unknown("method", name, METHODS)
        is_all = "all" in asked or all(name in asked or STAGES[name].needs == "baseline" for name in METHODS)
        return [name for name in METHODS if name in asked or is_all]

    @field_validator("xgboost_params")
    @classmethod
    def _over_default_xgboost(cls, given: dict[str, Any]) -> dict[str, Any]:
        # XGBoost's other name for the rate must replace the default, not compete with it.
        return DEFAULT_XGBOOST | {"learning_rate" if key == "eta" else key: given[key] for key in given}

    @field_validator("forest_params")
    @classmethod
    def _over_default_forest(cls, given: dict[str, Any]) -> dict[str, Any]:
        return DEFAULT_FOREST | given

    @property
    def folder(self) -> Path:
        return Path(self.out, self.name)


KEYS = ("params", *Params.model_fields)


def checked(values: Mapping[str, Any]) -> Params:
    """Build the parameters from values, of which None means “not given”."""
    for key in values:
        if key not in KEYS:
            raise unknown("key", key, KEYS)
    given = {key: value if key in OBJECT_KEYS else _plain(value) for key, value in values.items()}
    given = {key: value for key, value in given.items() if value is not None}
    if "name" not in given and "data" in given:
        given["name"] = _stem(str(given["data"]))
    if "model" in given and "relative" in given:
        raise InputError(fact("params.model_and_relative"))
    try:
        return Params(**given)
    except ValidationError as invalid:
        fault = invalid.errors()[0]
        if isinstance(cause := fault.get("ctx", {}).get("error"), InputError):
            raise cause from None
        key = str(fault["loc"][0])
        raise InputError(fact("params.bad_value", key=key, given=f"{given[key]!r:.80}", cause=fault["msg"])) from None


def is_built_in(data: str) -> bool:
    """Whether `data` is meant as a table that needs no file, rightly spelled or not."""
    return data == "demo" or data.startswith(("demo:", "sklearn:"))


def is_kept_input(path: str) -> bool:
    """Whether a file is the cache's copy of an object."""
    return Path(path).parent.parent.name == INPUTS


def is_moment(baseline: Any) -> bool:
    """Whether `baseline` is a value of `time`: a number or a date, and no table."""
    is_short = not hasattr(baseline, "__len__") or isinstance(baseline, str)
    return is_short and not isinstance(baseline, os.PathLike) and bool(_MOMENT.fullmatch(str(baseline)))


def folder_name(text: str) -> str:
    """The nearest name that stays one visible folder inside `out`."""
    name = _PATH_CHARACTERS.sub("_", text).lstrip(". ").encode()[:MAX_NAME_BYTES].decode(errors="ignore")
    return "table" if name in ("", "index.html") else name


def _stem(data: str) -> str:
    if data in BUILT_IN_TABLES:
        return data.rpartition(":")[2]
    if is_pattern(data):
        return folder_name(table_root(data).name)
    return folder_name(Path(re.sub(r"(\.\w+)\.(gz|zip)$", r"\1", data, flags=re.IGNORECASE)).stem)

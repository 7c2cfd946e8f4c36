"""Each mistake exits with 2 and one message, and leaves no run behind."""

import gzip
import zipfile

import pytest
from typer.testing import CliRunner

from featrank.cli import app
from featrank.data.reading import delimited
from featrank.runner.kernel import Kernel
from tests.support import small_table

GOOD = small_table(40).to_csv(index=False).encode()


@pytest.fixture(autouse=True)
def no_kernel(monkeypatch):
    """A refusal comes before any notebook, so these tests need none to start."""
    monkeypatch.setattr(Kernel, "launch", lambda self: None)


def refusal(tmp_path, *arguments):
    result = CliRunner().invoke(app, ["run", *arguments])
    assert result.exit_code == 2, result.output
    assert len(result.stderr.splitlines()) == 1
    assert not list(tmp_path.glob("reports/[!.]*"))
    return result.stderr


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (None, [], "No such file"),
        (b"", [], "is empty"),
        (b"\n\n", [], "is empty"),
        (b"a,b,label\n", [], "a header and no rows"),
        (b"a,label\n1,2\n3,4\n", [], "Only 2 rows"),
        (GOOD, ["target=lable"], "Did you mean “label”"),
        (GOOD, ["sed=1"], "Did you mean “seed”"),
        (GOOD, ["methods=[shapp]"], "Did you mean “shap”"),
        (GOOD, ["drop=[kinds]"], "Did you mean “kind”? It is named in `drop`"),
        (GOOD, ["trusted=[kinds]"], "`trusted`"),
        (GOOD, ["feature_groups={g: [a], h: [a]}"], "in both"),
        (GOOD, ["drop=['*']"], "No feature is left"),
        (GOOD, ["auc_threshold=99"], "leaves no row above"),
        (GOOD, ["weight=a"], "negative weights"),
        (GOOD, ["time=kind"], "`time` needs dates or numbers"),
        (GOOD, ["time=a", "gap=100"], "Lower `gap`"),
        (GOOD, ["gap=1"], "no `time` is set"),
        (GOOD, ["target=kind", "task=regression"], "cannot be regression"),
        (GOOD, ["name=../x"], "inside `out`"),
        (GOOD, ["xgboost_params={max_dept: 3}"], "Did you mean “max_depth”"),
        (GOOD, ["xgboost_params={subsample: 7}"], "XGBoost refuses"),
        (GOOD, ["xgboost_params={monotone_constraints: {aa: 1}}"], "Did you mean “a”"),
        (GOOD, ["forest_params={max_depth: -1}"], "scikit-learn refuses"),
        (GOOD, ["drop=[a"], "not valid YAML"),
        (b"a,label\n" + b"1.5,x\n2.5,x\n" * 9, [], "has one value"),
        ("größe,label\n1,2\n".encode("cp1252"), [], "Set `encoding`"),
        (GOOD + b"1,1,1,1,gr\xfcn,1\n", [], "Set `encoding`"),
        (GOOD.decode().encode("utf-16-le"), [], "Set `encoding`"),
        (GOOD + b"1,2,3,4,red,5,6\n", [], "Line 42 has 7 fields"),
        (GOOD + b'1,2,3,4,red,"5\n' + b"1,2,3,4,red,5\n", [], "Line 42 opens a quote"),
        (b"a,label\n" + b"".join(b"%d.5,k%d\n" % (k, k % 300) for k in range(900)), [], "The limit is 200"),
        (b"label" + b",x" * 60_000 + b"\n" + b"1," * 60_000 + b"1\n", [], "the limit is 50,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("small_file_bytes", [0, 10**6])
def test_a_mistake_is_refused(tmp_path, monkeypatch, content, settings, message, small_file_bytes):
    monkeypatch.setattr(delimited, "SMALL_FILE_BYTES", small_file_bytes)
    if content is not None:
        (tmp_path / "t.csv").write_bytes(content)
    assert message in refusal(tmp_path, "t.csv", *(f"--set={setting}" for setting in settings))


def test_archives_that_unpack_too_far(tmp_path):
    content = b"a,label\n" + b"1,1\n" * 30_000_000
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(content))
    for name in ("t.zip", "t.xlsx"):
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("t.csv", content)
    for name in ("t.csv.gz", "t.zip", "t.xlsx"):
        assert "unpacks to more than the limit" in refusal(tmp_path, name)


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.zip", "t.csv.gz"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    (tmp_path / name).write_bytes(GOOD)
    assert name in refusal(tmp_path, name)


def test_a_gpu_that_is_not_there(table_file, command):
    done = command("run", table_file, "--set", "xgboost_params={device: cuda}")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "finds no GPU" in done.stderr


def test_an_out_that_cannot_be_written(tmp_path, table_file):
    assert "Cannot write to" in refusal(tmp_path, str(table_file), "--out", str(table_file / "inside"))

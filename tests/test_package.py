"""The wheel, installed away from the checkout, and the conda environment."""

import os
import shutil
import subprocess
import sys
import tomllib
import zipfile

import yaml

from featrank.params.workspace import EXAMPLES
from featrank.stages import STAGES
from tests.support import ROOT, featrank_command, short_workspace, statuses


def test_conda_gets_the_same_libraries_and_bounds():
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    _python, *libraries, _pip, _featrank = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    assert [library.replace("matplotlib-base", "matplotlib") for library in libraries] == required


def test_the_wheel_holds_the_notebooks_and_works(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
        capture_output=True,
    )
    (wheel,) = tmp_path.glob("*.whl")
    bundled = {name.partition("_bundled/")[2] for name in zipfile.ZipFile(wheel).namelist() if "_bundled/" in name}
    notebooks = {f"notebooks/{stage.notebook}" for stage in STAGES.values()} | {"notebooks/extras/compare.ipynb"}
    assert bundled == notebooks | {f"params/{name}" for name in EXAMPLES}
    sources = [path for path in (ROOT / "helpers").rglob("*.*") if path.is_file() and "__pycache__" not in path.parts]
    assert {path.relative_to(ROOT / "helpers").as_posix() for path in sources} <= set(zipfile.ZipFile(wheel).namelist())

    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", tmp_path / "site", wheel]
    subprocess.run(install, check=True, capture_output=True)
    # The sources are the checkout's, so its compiled kernels serve. To compile them again would take most of a minute.
    for compiled in (ROOT / "helpers").rglob("*.nb[ic]"):
        shutil.copy(compiled, tmp_path / "site" / compiled.relative_to(ROOT / "helpers"))
    installed = {"env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    where = subprocess.run(
        [sys.executable, "-c", "import featrank; print(featrank.__file__)"], capture_output=True, text=True, **installed
    )
    assert where.stdout.startswith(str(tmp_path / "site"))

    assert featrank_command("init", "space", **installed).returncode == 0
    assert {path.relative_to(tmp_path / "space").as_posix() for path in tmp_path.glob("space/**/*.*")} == bundled
    (tmp_path / "space" / "params" / "demo.yaml").write_text("data: demo  # edited")
    assert "unchanged" in featrank_command("init", "space", **installed).stdout
    assert "edited" in (tmp_path / "space" / "params" / "demo.yaml").read_text()

    assert all((tmp_path / "space" / name).read_bytes() == (ROOT / name).read_bytes() for name in notebooks)
    short_workspace(tmp_path / "space")
    done = featrank_command("run", *tmp_path.glob("space/params/*.yaml"), "--methods", "roc_auc", **installed)
    assert done.returncode == 0, done.stderr
    for name in EXAMPLES:
        assert statuses(tmp_path / "space" / "reports" / name.removesuffix(".yaml"))["merge"] == "ok"

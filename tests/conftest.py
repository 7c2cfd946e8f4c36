# ruff: noqa: E402
import os
import sys

# Test processes share the cores, and OpenMP's threads spin when they have too few.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
# The tests start a hundred interpreters, and each would compile the package anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# The tests are the same on a machine that has a GPU.
os.environ["CUDA_VISIBLE_DEVICES"] = ""
# As in the command: jsonschema would spend a second on its grammars.
sys.modules["rfc3987_syntax"] = None
# An idle Dask cluster would keep a tenth of a core busy watching itself.
os.environ |= {
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "500ms",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "10s",
    "DASK_DISTRIBUTED__WORKER__MEMORY__MONITOR_INTERVAL": "5s",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
}

import gc
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock
from typer.testing import CliRunner

from featrank.cli import app
from featrank.runner.kernel import OBJECTS_PER_COLLECTION, Kernel
from tests.support import awkward_table, featrank_command, small_table


def pytest_configure():
    gc.set_threshold(OBJECTS_PER_COLLECTION)


def pytest_collection_modifyitems(items):
    """Backwards, the long files come first, and neither test process ends much later than the other."""
    items.sort(key=lambda item: item.path, reverse=True)


def pytest_collection_finish():
    """Every full collection would walk the objects of all the libraries that the tests import."""
    gc.freeze()


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table_file(tmp_path):
    path = tmp_path / "small.csv"
    small_table().to_csv(path, index=False)
    return path


class _LastingKernel(Kernel):
    """Starting a kernel and importing its libraries is most of a small run, so tests share one."""

    # Sockets that move between event loops leave readers behind, and a later socket with their number is never woken.
    _thread = ThreadPoolExecutor(1)

    def execute(self, *arguments, **options):
        return self._thread.submit(super().execute, *arguments, **options).result()

    def cause_of(self, error):
        return self._thread.submit(super().cause_of, error).result()

    def close(self):
        if self._manager and self._manager.provisioner.process.poll() is not None:
            super().close()


@pytest.fixture(scope="session")
def kernel():
    lasting = _LastingKernel(threads=1)
    yield lasting
    Kernel.close(lasting)


@pytest.fixture
def warm(kernel, monkeypatch):
    """Runs of this process, one at a time, use the shared kernel."""
    for module in ("local", "comparing"):
        monkeypatch.setattr(f"featrank.runner.{module}.Kernel", lambda threads: kernel)


@pytest.fixture
def command(warm):
    """`featrank_command` in this process and on the shared kernel."""

    def run(*arguments):
        handler = signal.getsignal(signal.SIGTERM)
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        signal.signal(signal.SIGTERM, handler)
        return subprocess.CompletedProcess(arguments, done.exit_code, done.stdout, done.stderr)

    return run


def made_once(tmp_path_factory, name, make):
    """A folder that the first test process to ask for it fills, and the others wait for."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            folder.mkdir()
            make(folder)
    return folder


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    def make(folder):
        done = featrank_command("demo", cwd=folder)
        assert done.returncode == 0, done.stderr

    return made_once(tmp_path_factory, "demo", make) / "reports" / "demo"


@pytest.fixture(scope="session")
def awkward_run(tmp_path_factory):
    """The Chinese run, of every stage. Its names, labels and file name are markup, formulas, Chinese or very long."""
    name = "<img src=x onerror=alert(1)> {0} a$b$"

    def make(folder):
        awkward_table().to_csv(folder / f"{name}.csv", index=False)
        keys = ["time=日期", "group=客户", "language=zh", "xgboost_params={n_estimators: 30, learning_rate: 0.2}"]
        keys.append("baseline=2023-01-01")
        settings = [part for key in keys for part in ("--set", key)]
        done = featrank_command("run", f"{name}.csv", "--target", "结果<b>", *settings, cwd=folder)
        assert done.returncode == 0, done.stderr

    return made_once(tmp_path_factory, "awkward", make) / "reports" / name


def installed(*names):
    """The path of a browser that goes by one of these names."""
    path = next(filter(None, map(shutil.which, names)), None)
    if not path:
        (pytest.fail if os.environ.get("FEATRANK_REQUIRE_BROWSER") else pytest.skip)(f"{names[0]} is not installed")
    return path


@pytest.fixture(scope="module")
def browser():
    chromium = installed("chromium", "chromium-browser", "google-chrome")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*quiet, "--disable-gpu"])


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def tab(request, tmp_path_factory):
    """A page in each browser, which offers goto, set_viewport_size, evaluate and pdf."""
    if request.param == "chromium":
        yield request.getfixturevalue("browser").new_page()
        return
    from tests.report.firefox import firefox_page

    with firefox_page(installed("firefox", "firefox-esr"), tmp_path_factory.mktemp("firefox")) as page:
        yield page

"""From an uploaded file to the report, in a real JupyterLab that is started as `make lab` starts it."""

import re
import secrets
import socket
import subprocess
import sys
from urllib.parse import urljoin

import pandas as pd
import pytest

from featrank.params.workspace import create_workspace
from tests.support import ENVIRONMENT, ROOT, manifest_of, small_table, wait_until


@pytest.fixture
def lab(browser, tmp_path):
    """A page that lists the notebooks."""
    create_workspace(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port, token = probe.getsockname()[1], secrets.token_hex()
    homes = {
        name: str(tmp_path / f".{name}") for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR")
    }
    as_make = re.search(r"jupyter lab(.*)", (ROOT / "Makefile").read_text())[1].split()
    options = [f"--port={port}", "--ip=127.0.0.1", f"--IdentityProvider.token={token}", "--no-browser", "--allow-root"]
    offline = [
        "--LabApp.news_url=",
        "--LanguageServerManager.autodetect=False",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    command = [sys.executable, "-m", "jupyterlab", *as_make, *options, *offline]
    server = subprocess.Popen(command, env=ENVIRONMENT | homes, stderr=subprocess.DEVNULL)
    try:
        wait_until(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
        page = browser.new_page(viewport={"width": 1300, "height": 7000})
        page.set_default_timeout(60_000)
        page.goto(f"http://127.0.0.1:{port}/lab?token={token}")
        page.locator(".jp-DirListing-item", has_text="90_merge.ipynb").wait_for()
        yield page
    finally:
        server.terminate()
        server.wait()


def run_cell(page, place, source=None):
    editor = page.locator(".jp-CodeCell .cm-content").nth(place)
    editor.click()
    if source:
        editor.fill(source)
    page.keyboard.press("Control+Enter")


def test_from_an_uploaded_file_to_the_report(lab, tmp_path):
    table = small_table().rename(columns={"label": "spend"}).to_csv(index=False)
    upload = {"name": "shop.csv", "mimeType": "text/csv", "buffer": table.encode()}
    with lab.expect_file_chooser() as chooser:
        lab.locator('[data-jp-item-name="uploader"] jp-button').click()
    chooser.value.set_files(upload)
    wait_until((tmp_path / "notebooks" / "shop.csv").exists)
    # Afresh, since some releases open what was uploaded, over any notebook.
    lab.goto(urljoin(lab.url, "/lab/tree/notebooks/90_merge.ipynb?reset"))
    lab.get_by_text(re.compile(r"\| Idle")).wait_for()

    run_cell(lab, 0)
    run_cell(lab, 1, 'data = "demo"\ndrop = ["strong"]')
    run_cell(lab, 1, 'data = load("shop.csv")')
    run_cell(lab, 2)
    lab.get_by_text("The parameters cell failed").wait_for()

    lab.locator(".jp-CodeCell .cm-content").nth(1).fill('data = "shop.csv"\ntarget = "spend"\nmethods = ["roc_auc"]')
    lab.get_by_role("menuitem", name="Run", exact=True).click()
    lab.locator('.lm-Menu [data-command="runmenu:run-all"]').click()
    with lab.expect_download(timeout=240_000) as download:
        lab.get_by_role("link", name="Download report.xlsx").click(timeout=240_000)
    download.value.save_as(tmp_path / "got.xlsx")
    assert pd.read_excel(tmp_path / "got.xlsx", engine="openpyxl")["feature"][0] == "a"
    assert manifest_of(tmp_path / "reports" / "shop")["parameters"]["drop"] == []
    assert "Table “shop.csv”, 300 rows. Target “spend”." in lab.locator(".jp-OutputArea .note").first.inner_text()
    assert lab.locator(".jp-OutputArea img").count()
    assert lab.locator('[data-mime-type="application/vnd.jupyter.stderr"]').count() == 0

    lab.get_by_role("link", name="Open report.html").click()
    lab.set_viewport_size({"width": 1300, "height": 700})
    report = lab.frame_locator(".jp-HTMLViewer iframe")
    report.get_by_role("link", name="ROC AUC", exact=True).click()
    report.locator("#roc_auc:target").wait_for()

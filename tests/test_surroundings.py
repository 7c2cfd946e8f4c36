"""What the calling program and its machine have set changes nothing."""

import decimal
import io
import os
import pwd
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import dask
import distributed
import pytest

from featrank import compiled, words
from featrank.connection import connected
from featrank.runner.console import showing_progress
from featrank.runner.jobs import Event


def test_a_user_needs_no_name(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with mock.patch.dict(os.environ, clear=True), mock.patch.object(pwd, "getpwuid", side_effect=KeyError):
        assert Path(compiled._private_folder.__wrapped__()).name == f"featrank-kernels-{os.getuid()}"


def test_a_log_need_not_be_utf8(monkeypatch):
    log = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    for stream in ("sys.stdout", "sys.stderr"):
        monkeypatch.setattr(stream, log)
    with showing_progress(1) as listen:
        listen(Event("客é", "shap", "unchanged"))
    assert b"\\u5ba2\xe9: shap" in log.buffer.getvalue()


def test_decimals_context_is_the_callers_own():
    with decimal.localcontext(prec=2, rounding=decimal.ROUND_DOWN, traps=[decimal.Inexact]):
        assert [words.number(value) for value in (12_345, 1234.56, 0.12389)] == ["12,345", "1,235", "0.124"]


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_a_cluster_may_have_tls(tmp_path):
    pem, key = str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1"]
    subprocess.run([*make, "-out", pem, "-keyout", key], check=True, capture_output=True)
    roles = ("scheduler", "worker", "client")
    files = {f"{role}.{kind}": path for role in roles for kind, path in (("cert", pem), ("key", key))}
    options = {"host": "127.0.0.1", "protocol": "tls://", "dashboard_address": "127.0.0.1:0", "processes": False}
    with (
        dask.config.set({f"distributed.comm.tls.{name}": path for name, path in (files | {"ca-file": pem}).items()}),
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster,
        connected(cluster.scheduler_address) as client,
    ):
        assert client.scheduler_info()["address"].startswith("tls://127.0.0.1")

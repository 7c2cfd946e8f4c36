import numba.core.caching
import numpy as np

from featrank.compiled import kernel


def double(values):
    return values * 2


def test_a_kernel_is_cached_when_no_usual_folder_can_be_written(tmp_path, monkeypatch):
    def refuse(self):
        raise PermissionError

    for locator in (numba.core.caching.InTreeCacheLocator, numba.core.caching.UserWideCacheLocator):
        monkeypatch.setattr(locator, "ensure_cache_path", refuse)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert kernel(double)(np.ones(1)) == 2
    assert list(tmp_path.glob("featrank-kernels-*/*/*double*.nbc"))

import errno
import importlib
import sys
import tempfile

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from bench.errors import UserError
from bench.geometry.kernel_cache import keep_on_disk

HEAD = "from bench.geometry.dispatch import kernel\n"


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Gives a kernel as a new process would see it. It returns `own` + another file's `used`."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def load(own=1, used=10):
        sources = {
            "inner": f"{HEAD}@kernel\ndef part(): return {used}",
            "outer": f"{HEAD}from inner import part\n@kernel\ndef total(): return {own} + part()",
        }
        for name, source in sources.items():
            if not (file := tmp_path / f"{name}.py").exists() or file.read_text() != source:
                file.write_text(source)
        forget()
        return importlib.import_module("outer").total

    def forget():
        importlib.invalidate_caches()
        for name in "inner", "outer":
            sys.modules.pop(name, None)

    yield load
    forget()


def failing(number):
    def fail(*_, **__):
        raise OSError(number, errno.errorcode[number])

    return fail


def test_a_kernel_is_kept_until_a_file_that_it_uses_changes(fresh):
    assert fresh()() == 11
    again = fresh()
    assert (again(), len(again.stats.cache_hits)) == (11, 1)
    assert fresh(used=200)() == 201


def test_without_a_folder_to_write_to_a_kernel_works_uncached(fresh, monkeypatch):
    # Numba tries each folder in this way, and permissions would not stop root.
    monkeypatch.setattr(tempfile, "TemporaryFile", failing(errno.EROFS))
    kernel = fresh()
    assert (kernel(), kernel.stats.cache_path) == (11, None)


@pytest.mark.parametrize("write", ["_save_index", "_save_data"])
def test_a_full_disk_fails_no_call_and_leaves_no_outdated_kernel(write, fresh, monkeypatch):
    assert fresh()() == 11
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, write, failing(errno.ENOSPC))
        assert fresh(own=300)() == 310
    assert fresh(own=300)() == 310


@pytest.mark.parametrize("kind", ["nbi", "nbc"])
def test_a_cache_file_that_was_cut_short_is_made_again(kind, fresh, tmp_path):
    fresh()()
    [file] = tmp_path.rglob(f"outer*.{kind}")
    file.write_bytes(file.read_bytes()[:30])
    kernels = [fresh() for _ in range(3)]
    assert [kernel() for kernel in kernels] == [11] * 3
    assert kernels[-1].stats.cache_hits


def test_a_numba_without_the_private_name_is_refused():
    kernel = numba.njit(lambda: 1)
    del kernel._cache
    with pytest.raises(UserError, match="pip install 'numba<"):
        keep_on_disk(kernel)

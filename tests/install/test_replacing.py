import os
import stat

import pytest

from q2sentry.base.files import replacing


@pytest.mark.parametrize(("umask", "mode"), [(0o000, 0o600), (0o077, 0o755)])
def test_a_draft_is_created_no_more_open_than_its_mode(tmp_path, monkeypatch, umask, mode):
    created, chmod = [], os.fchmod
    monkeypatch.setattr(os, "fchmod", lambda *a: (created.append(os.fstat(a[0])), chmod(*a)))
    before = os.umask(umask)
    try:
        with replacing(tmp_path / "key", mode) as draft:
            draft.write(b"secret")
    finally:
        os.umask(before)
    assert stat.S_IMODE(created[0].st_mode) & ~mode == 0
    assert stat.S_IMODE((tmp_path / "key").stat().st_mode) == mode

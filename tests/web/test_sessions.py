from q2sentry.web.sessions import Sessions
from support.game import in_event_loop


@in_event_loop
async def test_a_restart_keeps_sessions_and_revives_none(tmp_path):
    sessions = Sessions(tmp_path / "sessions")
    kept, ended = await sessions.begin("admin"), await sessions.begin("admin")
    await sessions.end(ended)
    restarted = Sessions(tmp_path / "sessions")
    assert (kept in restarted, ended in restarted, "" in restarted) == (True, False, False)


@in_event_loop
async def test_sessions_work_without_their_file(tmp_path):
    (tmp_path / "sessions").mkdir()
    sessions = Sessions(tmp_path / "sessions")
    assert await sessions.begin("read") in sessions

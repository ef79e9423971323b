"""q2pro tells IPv6 addresses only to a mod that asks for them, and makes one up for the others."""

import pytest

from support.fake_game import HARNESS, compile_harness, frames

IPV6, EXTRA_USERINFO = 1 << 13, 1 << 12
Q2PRO = {"sv_features": IPV6 | EXTRA_USERINFO}
REAL, MADE_UP = "[2001:db8:7::1]:27901", f"198.51.100.{0x20 ^ 0x01 ^ 0x0D ^ 0xB8 ^ 0x07}:27901"


@pytest.mark.parametrize(
    ("features", "userinfo"),
    [(2, "\\name\\echo\\ip\\{} "), (EXTRA_USERINFO, "\\name\\echo \\ip\\{}\\major\\34")],
)
def test_the_sidecar_gets_the_real_address_and_the_mod_the_one_it_always_got(
    start, features, userinfo
):
    game, sidecar = start(cvars=Q2PRO | {"g_features": features})
    assert game.run("sv features") == f"features {features | IPV6}\n"
    printed = frames(game, sidecar, f"connect 0 {userinfo.format(REAL)}")
    assert f"mod got {userinfo.format(MADE_UP)}" in printed
    assert sidecar.player("echo").address == b"2001:db8:7::1"


@pytest.mark.parametrize(("features", "address"), [(IPV6, REAL), (0, "192.0.2.1:27901")])
def test_an_address_that_the_mod_understands_is_left_alone(start, features, address):
    game, _ = start(cvars=Q2PRO | {"g_features": features})
    assert f"\\ip\\{address}" in game.run(f"connect 0 \\name\\echo\\ip\\{address}")


def test_a_disguise_that_does_not_fit_refuses_the_client_as_the_engine_would(start):
    game, _ = start(cvars=Q2PRO)
    userinfo = "\\name\\" + "n" * 492 + "\\ip\\[::1]:1"
    assert game.run(f"connect 0 {userinfo}") == "accepted 0\n"


@pytest.mark.parametrize("cvars", [{}, Q2PRO | {"q2sentry_enable": 0}], ids=["Yamagi", "off"])
def test_nothing_is_asked_for_without_need(start, cvars):
    game, _ = start(cvars=cvars)
    assert game.run("sv features") == "features 0\n"


def test_behind_another_proxy_nothing_is_asked_for_and_no_address_is_sent(start):
    game, sidecar = start()
    game.run("unload")
    behind = f'-DBEHIND="{game.plugin}"'
    game.plugin = compile_harness("front.so", "-shared", behind, HARNESS / "front.c")
    game.start(cvars=Q2PRO)
    assert game.run("sv features") == "features 0\n"
    frames(game, sidecar, f"connect 0 \\name\\stranger\\ip\\{MADE_UP}")
    assert sidecar.player("stranger").address == b""
    assert not any(b"198.51" in envelope.body for envelope in sidecar.envelopes)

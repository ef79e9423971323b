"""A target for imported lists of bans. What is read must also export, and come back the same."""

from fuzz.targets import Target, mutate
from q2sentry.moderation.bans import LONGEST_REASON
from q2sentry.moderation.networks import is_wide, spelled
from q2sentry.moderation.refusals import Invalid
from q2sentry.store import ban_files

_FORMATS = ("json", "q2pro", "q2admin", "q2admin-ipv6")
_RECORDS = [
    {"address": "203.0.113.0/24", "ends_at": None, "reason": "wall hack", "name": "é"},
    {"address": "10.0.0.0/30", "ends_at": None, "reason": "", "exceptions": ["10.0.0.1"]},
    {"address": "::ffff:192.0.2.1", "ends_at": 2e9, "reason": ""},
]
_BY_HAND = rb"""addban "2001:db8::/32" "a; b" ; addblackhole 192.0.2.7 // not the reason
BAN: - NAME ALL IP 192.168/16 MSG "no\sbots\nhere" ; a remark
BAN: + IP 192.168.2.2
set filterban 1; sv addip 198.51.100.0
addhole 192.0.2.9 SILENT flooder
"""
_WORDS = [b"0000", b"0001", b"1969", b"9999", b"::", b"/0", b"/96", b"%", b"[", b"\\ud800", b"\\"]
_WORDS += [b"1e999", b"NaN", b"null", b"4294967235", "\N{ARABIC-INDIC DIGIT ONE}ı\x85".encode()]


def _made_up():
    texts = [ban_files.write(_RECORDS, kind)[0] for kind in _FORMATS]
    return [*(text.encode() for text in texts), texts[1].encode("utf-16"), _BY_HAND]


def _mutate(data, chance):
    if chance.random() < 0.5:
        return mutate(data, chance)
    at, word = chance.randrange(len(data) + 1), chance.choice(_WORDS)
    return data[:at] + word + data[at + chance.choice((0, len(word))) :]


def _pieces(bans):
    return [piece for ban in bans for piece in ban.as_ban(0, 0, "").pieces]


def _check(data, _):
    try:
        bans, skipped = ban_files.read(data)
    except Invalid as error:
        assert str(error) and str(error).isprintable()
        return "refused"
    assert all(line.isprintable() for line in skipped)
    for ban in bans:
        is_wide(ban.network)
        assert (ban.reason + ban.name).isprintable() and len(ban.reason) <= LONGEST_REASON
    records = [
        {"address": spelled(ban.network), "ends_at": None, "reason": ban.reason, "name": ban.name}
        | {"exceptions": list(map(spelled, ban.exceptions))}
        for ban in bans
    ]
    for kind in _FORMATS:
        again, _ = ban_files.read(ban_files.write(records, kind)[0].encode())
        assert _pieces(again) == _pieces(bans)
    return "read" if bans else "empty"


BAN_FILES = Target(_check, _made_up, mutate=_mutate, longest=4096)

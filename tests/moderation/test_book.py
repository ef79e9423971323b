"""Which case covers whom, with no engine or database around."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from q2sentry.engine import Finding
from q2sentry.moderation.book import CaseBook, Suspect, accused
from q2sentry.moderation.case import Case
from q2sentry.moderation.refusals import Conflict, NotFound

HOME = "203.0.113.1"
FINDING = Finding("f", "first", (1, 1), True, "speed", "aim", "speed", "too fast", 2.0, 20, (), ())
CASE = Case(1, "first", "arena", 0, "Ann", HOME, "aim", "too fast", 0, detector="speed")
CASE = replace(CASE, findings=(FINDING,))


def decided(status, number=1, at=0, **changes):
    about = {"id": number, "player_id": f"visitor {number}", "findings": ()} | changes
    return replace(CASE, status=status, decided_at=at, **about)


def test_a_dismissal_covers_a_later_visitor_only_with_the_same_address_and_name():
    dismissal = decided("dismissed")
    book = CaseBook([dismissal])
    assert book.cases_of("later", HOME, "Ann") == {"speed": dismissal}
    assert not book.cases_of("later", HOME, "Bob")
    assert not book.cases_of("later", "203.0.113.2", "Ann")


def test_a_decision_whose_address_is_erased_covers_no_namesake_without_one():
    book = CaseBook([decided("dismissed", address=""), decided("confirmed", 2, address="")])
    assert not book.cases_of("later", "", "Ann")
    assert not book.confirmed_for("later", "", "Ann")


@pytest.mark.parametrize("status", ["open", "confirmed"])
def test_a_later_visitor_is_filed_under_no_case_but_a_dismissed_one(status):
    assert not CaseBook([decided(status)]).cases_of("later", HOME, "Ann")


def test_the_last_decision_holds_and_reopening_it_brings_back_the_one_before():
    confirmation, dismissal = decided("confirmed", 2, at=5), decided("dismissed", 1, at=9)
    book = CaseBook([confirmation, dismissal])
    assert not book.confirmed_for("later", HOME, "Ann")
    book.put(replace(dismissal, status="open"))
    assert book.confirmed_for("later", HOME, "Ann") == confirmation
    assert book.confirmed_for(dismissal.player_id, HOME, "Ann") == confirmation


def test_only_dismissed_cases_give_up_their_evidence_and_only_as_many_as_needed():
    statuses = ["open", "confirmed", "dismissed", "dismissed", "dismissed"]
    book = CaseBook(decided(s, n, has_evidence=n != 3) for n, s in enumerate(statuses, 1))
    spare = [[case.id for case in book.spare_evidence(limit)] for limit in (5, 4, 3, 0)]
    assert spare == [[], [], [4], [4, 5]]


@pytest.mark.parametrize(
    ("wanted", "found"),
    [
        ({}, [2, 1]),
        ({"text": "aN"}, [1]),
        ({"text": "first"}, [1]),
        ({"text": "203.0.113.0/24", "by_address": True}, [1]),
        ({"text": HOME}, []),  # A reader must not learn an address by trying it.
        ({"status": "confirmed"}, [2]),
        ({"detector": "speed"}, [1]),
        ({"server": "duel"}, [2]),
    ],
)
def test_search(wanted, found):
    other = decided("confirmed", 2, name="Bob", address="192.0.2.1", server="duel", detector="aim")
    assert [case.id for case in CaseBook([CASE, other]).search(**wanted)] == found


def test_a_missing_case_is_named():
    with pytest.raises(NotFound, match="no case 2"):
        CaseBook([CASE])[2]


def test_a_case_accuses_the_connection_that_earned_it_under_any_id():
    player = SimpleNamespace(connection=(1, 1), connected=True)
    assert accused(CASE, {"after a crash": player}) is player


@pytest.mark.parametrize(
    ("findings", "connection", "connected", "why"),
    [
        ((FINDING,), (1, 1), False, "^this player has left"),
        ((FINDING,), (1, 2), True, "^somebody from this address"),
        ((FINDING,), (2, 1), True, "^the game has restarted"),
        ((replace(FINDING, own=False),), (1, 1), True, "^this player has not been flagged"),
        ((), (1, 1), True, "^this player has not been flagged"),
    ],
)
def test_a_case_accuses_nobody_else(findings, connection, connected, why):
    player = SimpleNamespace(connection=connection, connected=connected)
    with pytest.raises(Conflict, match=why):
        accused(replace(CASE, findings=findings), {"first": player})


def test_a_case_keeps_its_first_and_latest_findings():
    book, suspect = CaseBook([CASE]), Suspect("arena", 0, "Ann", HOME)
    for number in range(600):
        book.put(book.with_finding(replace(FINDING, id=str(number)), suspect, 0))
    ids = [finding.id for finding in book[1].findings]
    assert (len(ids), ids[0], ids[-2:]) == (500, "f", ["598", "599"])


def test_a_dismissal_from_before_brackets_were_shown_still_covers_its_player():
    assert CaseBook([decided("dismissed", name="?AQ?Rook")]).cases_of("later", HOME, "[AQ]Rook")

import gzip

import pytest

from q2sentry.base.errors import Q2SentryError
from q2sentry.sources.recordings.track_writer import write_track
from q2sentry.training.data.corpus import read_corpus
from q2sentry.training.data.listing import list_folder, list_index, list_sources
from support.demo_writer import Dm2Writer, Pose, duel
from support.tracks import standing


def groups(listed):
    return sorted(entry.group for entry in read_corpus(listed).entries)


@pytest.fixture
def tree(tmp_path):
    for name in ("ann/1.csv", "ann/old/2.csv.gz", "duel__0.csv", "duel__1.csv"):
        write_track(tmp_path / name, standing(1))
    (tmp_path / "ann" / "1.hits.jsonl.gz").write_bytes(gzip.compress(b""))
    return tmp_path


def test_subfolders_and_loose_files_are_grouped(tree):
    assert groups(list_folder(tree, "human")) == [
        "human/ann",
        "human/ann",
        "human/duel__0",
        "human/duel__1",
    ]
    assert groups(list_folder(tree, "bot")) == ["bot/ann", "bot/ann", "bot/duel", "bot/duel"]


def test_a_demo_is_one_bot_game_or_a_person_per_name(shared):
    duel = shared / "demos" / "opentdm_duel_q2dm1_2022-10-14.mvd2"
    assert len(set(groups(list_folder(duel, "human")))) >= 2
    assert len(set(groups(list_folder(duel, "bot")))) == 1


def test_a_broken_file_is_a_warning_in_a_folder_and_an_error_when_named(tree):
    (broken := tree / "broken.csv.gz").write_bytes(b"\x1f\x8b nonsense")
    corpus = read_corpus(list_folder(tree, "human"))
    assert len(corpus.entries) == 4
    assert ["broken.csv.gz" in warning for warning in corpus.warnings] == [True]
    with pytest.raises(Q2SentryError, match=r"broken\.csv\.gz"):
        read_corpus(list_folder(broken, "human"))


def test_a_file_counts_once_and_has_one_label(tree):
    assert len(groups(list_sources(None, [tree, tree], []))) == 4
    with pytest.raises(Q2SentryError, match="both human and bot"):
        read_corpus(list_sources(None, [tree], [tree / "ann"]))


def test_the_servers_own_bots_are_not_taken_for_people(tmp_path):
    write_track(tmp_path / "server-bots" / "game" / "1.csv", standing(1))
    assert not list_folder(tmp_path, "human")
    with pytest.raises(Q2SentryError, match="Give it as --bot"):
        list_folder(tmp_path / "server-bots", "human")


def test_an_index_gives_the_facts(tree):
    (index := tree / "index.csv").write_text(
        "file,label,group,family,note\nduel__0.csv,bot,g1,ace,netjitter stuck\nann/1.csv,human\n"
    )
    stuck, person = read_corpus(list_index(index)).entries
    assert (stuck.group, stuck.family, stuck.stuck) == ("bot/g1", "ace", True)
    assert (person.group, person.game, person.is_bot) == ("human/1", "q2", False)


@pytest.mark.parametrize(
    "saved",
    [
        b"File,Label,Slot\na.dm2,bot,3\n",
        b"file; label; slot\r\na.dm2;Bot;3\r\n;;\r\n",
        "FILE\tLABEL\tSLOT\na.dm2\tBOT\t3\n".encode("utf-16"),
    ],
)
def test_an_index_reads_the_same_however_it_was_saved(tmp_path, saved):
    (index := tmp_path / "index.csv").write_bytes(saved)
    [item] = list_index(index)
    assert (item.path, item.label, item.slot) == (tmp_path / "a.dm2", "bot", 3)


def read_rows(folder, rows):
    (folder / "duel").write_bytes(duel().bytes())
    (folder / "index.csv").write_text(f"file;label;slot;note\n{rows}\n")
    return read_corpus(list_index(folder / "index.csv"))


@pytest.mark.parametrize("slot", ["1", "1.0", "1,00", "01", "1E+00", " +1 ", '"1"'])
def test_a_slot_is_a_number_however_it_is_spelt(tmp_path, slot):
    assert [e.track.slot for e in read_rows(tmp_path, f"duel;human;{slot}").entries] == [1]


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ("duel;human;1.5", "line 2: the slot must be a whole number, not '1.5'"),
        ("duel;human;0\nduel;human;7", "line 3: nobody plays in slot 7 of .*duel, only in 0, 1"),
        ("duel;human;\nduel;bot;1.0", "duel, slot 1 is labelled both human and bot"),
        ('duel;human;0;"good\nduel;bot;1;bad', "line 2: a quotation mark opens here"),
    ],
)
def test_no_row_is_dropped_in_silence(tmp_path, rows, complaint):
    with pytest.raises(Q2SentryError, match=complaint):
        read_rows(tmp_path, rows)


def test_a_row_that_adds_nobody_is_named(tmp_path):
    writer = Dm2Writer().level({0: b"recorder", 1: b"glimpsed"})
    for tick in range(50):
        writer.frame({0: Pose()} | ({1: Pose(x=500)} if tick < 9 else {}))
    (tmp_path / "a.dm2").write_bytes(writer.bytes())
    corpus = read_rows(tmp_path, 'duel;bot;1;"two\nlines"\nduel;bot;1\na.dm2;human;1')
    assert len(corpus.entries) == 1
    twice, glimpsed = corpus.warnings
    assert "line 4" in twice and "a.dm2, slot 1: seen only in part" in glimpsed


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "no header with the columns file, label"),
        (b"\xff\xfe\x00", "no header"),
        (b"file,label\n", "lists no recordings"),
        (b"file,label\na.csv,cyborg\n", "line 2: the label"),
        (b"file,label\n,bot\n", "line 2: the file"),
        (b"file,label\nabsent.csv,bot\n", "absent.csv"),
    ],
)
def test_a_bad_index_is_refused_with_the_cause(tmp_path, content, complaint):
    (tmp_path / "index.csv").write_bytes(content)
    with pytest.raises(Q2SentryError, match=complaint):
        read_corpus(list_sources(tmp_path, [], []))

from fuzz.fuzz_wire import WIRE


def test_mutated_records_are_taken_or_dropped(tmp_path):
    assert {WIRE.run(seed, tmp_path) for seed in WIRE.made_up()} == {"taken"}
    assert set(WIRE.outcomes(100, tmp_path)) == {"taken", "dropped"}

import contextlib

from hypothesis import given
from hypothesis import strategies as st

from q2sentry.base.errors import Q2SentryError
from q2sentry.store.packing import pack, unpack


@given(st.binary(), st.integers(1, 6), st.data())
def test_whatever_is_packed_comes_back(head, columns, data):
    table = b"".join(data.draw(st.lists(st.binary(min_size=2 * columns, max_size=2 * columns))))
    assert unpack(pack(head + table, columns, len(table))) == head + table
    assert unpack(pack(head)) == head


@given(st.integers(0, 40), st.integers(1, 255))
def test_damage_raises_only_our_error(place, bits):
    packed = bytearray(pack(bytes(range(100)), 2, 80))
    packed[place] ^= bits
    with contextlib.suppress(Q2SentryError):
        assert isinstance(unpack(bytes(packed)), bytes)

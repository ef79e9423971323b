"""What one file may cost. docs/recordings.md sets each limit beside real files."""

from q2sentry.recordings.errors import LimitError

MIB = 1 << 20
MAX_UNPACKED_BYTES = 2048 * MIB
# A small file may unpack to the allowance plus this many times its own size.
MAX_PACKING_RATIO = 300
UNPACKED_ALLOWANCE = 16 * MIB
MAX_NESTING = 4
MAX_MEMBERS = 50_000
MAX_SAMPLES = 10_000_000
MAX_TRACKS = 10_000


class Budget:
    """Counts what a file has unpacked to so far, over all its layers and members."""

    def __init__(self, file_bytes: int) -> None:
        self._byte_limit = min(
            MAX_UNPACKED_BYTES, UNPACKED_ALLOWANCE + MAX_PACKING_RATIO * file_bytes
        )
        self._bytes = self._members = self._samples = self._tracks = 0

    def expect_bytes(self, count: int) -> None:
        if self._bytes + count > self._byte_limit:
            raise LimitError(
                f"unpacks to more than {self._byte_limit // MIB} MiB, "
                "the limit for a file of its size"
            )

    def spend_bytes(self, count: int) -> None:
        self.expect_bytes(count)
        self._bytes += count

    def spend_members(self, count: int) -> None:
        self._members += count
        if self._members > MAX_MEMBERS:
            raise LimitError(f"holds more than the limit of {MAX_MEMBERS:,} files")

    def spend_samples(self, count: int) -> None:
        self._samples += count
        if self._samples > MAX_SAMPLES:
            raise LimitError(f"holds more than the limit of {MAX_SAMPLES:,} samples")

    def spend_track(self) -> None:
        self._tracks += 1
        if self._tracks > MAX_TRACKS:
            raise LimitError(f"holds more than the limit of {MAX_TRACKS:,} players")

"""What one file may cost, with everything that is packed in it.

For scale: an hour of `serverrecord` is about 75 MB, an empty server's packs 94 to 1, and a duel has
about 1,500 effects. The samples are enough for 32 players for 8 hours.
"""

from q2sentry.sources.recordings.errors import LimitError

MIB = 1 << 20
MAX_UNPACKED_BYTES = 2048 * MIB
# Judged on what has been read so far, so a bomb is stopped in its first few megabytes.
MAX_PACKING_RATIO = 300
UNPACKED_ALLOWANCE = 4 * MIB
MAX_NESTING = 4
MAX_MEMBERS = 50_000
MAX_TRACKS = 10_000
MAX_SAMPLES = 10_000_000
MAX_COMMANDS = 20_000_000
MAX_BLOCKS = 20_000  # Of a match file. A sidecar writes two every ten seconds.
MAX_BLOCK_ROWS = 2_000_000
MAX_BLOCK_BYTES = 128 * MIB
MAX_HITS = 500_000
MAX_EFFECTS = 2_000_000  # A demo's flashes, wounds, trails and explosions.
# They are slow to trace, and real ones pack badly. Beyond this, each needs two packed bytes.
EFFECT_ALLOWANCE = 20_000
# A demo's players cost no bytes while nothing changes. Beyond this, a sample needs a byte.
SAMPLE_ALLOWANCE = 500_000
# Lines of a track file that are neither blank nor a sample, beyond one for each sample.
MAX_USELESS_LINES = 100_000


def size_problem(unpacked: int, packed: int) -> str | None:
    if unpacked > MAX_UNPACKED_BYTES:
        return f"unpacks to more than the limit of {MAX_UNPACKED_BYTES // MIB:,} MiB"
    if unpacked > UNPACKED_ALLOWANCE + MAX_PACKING_RATIO * packed:
        return f"unpacks to more than the limit of {MAX_PACKING_RATIO} times its size"
    return None


class Budget:
    """Counts what a file has given so far, over all its layers and members."""

    def __init__(self, file_bytes: int) -> None:
        self._file_bytes = file_bytes
        self._read = self._unpacked = self._members = self._samples = self._tracks = self._hits = 0
        self._effects = self._commands = 0

    def note_read(self, count: int) -> None:
        """Bytes of the file itself. A zip's members may overlap, so the file's size caps them."""
        self._read = min(self._read + count, self._file_bytes)

    def spend_unpacked(self, count: int) -> None:
        self._unpacked += count
        if problem := size_problem(self._unpacked, self._read):
            raise LimitError(problem)

    def spend_members(self, count: int) -> None:
        self._members += count
        if self._members > MAX_MEMBERS:
            raise LimitError(f"holds more than the limit of {MAX_MEMBERS:,} files")

    def spend_samples(self, count: int) -> None:
        self._samples += count
        if self._samples > MAX_SAMPLES:
            raise LimitError(f"holds more than the limit of {MAX_SAMPLES:,} samples")
        if self._samples > SAMPLE_ALLOWANCE + self._read + self._unpacked:
            raise LimitError("holds more than the limit of one sample for each of its bytes")

    def spend_commands(self, count: int) -> None:
        self._commands += count
        if self._commands > MAX_COMMANDS:
            raise LimitError(f"holds more than the limit of {MAX_COMMANDS:,} input commands")
        if self._commands > SAMPLE_ALLOWANCE + self._read + self._unpacked:
            raise LimitError("holds more than the limit of one command for each of its bytes")

    def spend_hits(self, count: int) -> None:
        self._hits += count
        if self._hits > MAX_HITS:
            raise LimitError(f"holds more than the limit of {MAX_HITS:,} hits")

    def spend_effects(self, count: int) -> None:
        self._effects += count
        if self._effects > MAX_EFFECTS:
            raise LimitError(f"holds more than the limit of {MAX_EFFECTS:,} shots and wounds")
        if self._effects > EFFECT_ALLOWANCE + self._read // 2:
            raise LimitError("holds more than the limit of one shot or wound for two of its bytes")

    def spend_track(self) -> None:
        self._tracks += 1
        if self._tracks > MAX_TRACKS:
            raise LimitError(f"holds more than the limit of {MAX_TRACKS:,} players and levels")

"""A headless player: it joins, follows map changes, moves, and knows its own state."""

import socket
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto

from q2lab.channel import Channel
from q2lab.protocol import Command, PlayerState, Reader, move_message, read_player_state

# Called once a frame while the client is in the game. No commands means a stalled connection.
Pilot = Callable[["Client"], Sequence[Command]]

_OUT_OF_BAND = b"\xff\xff\xff\xff"
_CLC_USERINFO, _CLC_STRING = b"\x03", b"\x04"
_DISCONNECT, _RECONNECT, _SOUND, _PRINT, _STUFFTEXT, _SERVERDATA, _DOWNLOAD = (
    7,
    8,
    9,
    10,
    11,
    12,
    16,
)
_FRAME = 20
# Messages to step over: the bytes before any string, and whether one follows.
_SKIPPED = {1: (3, False), 2: (3, False), 4: (0, True), 5: (512, False), 6: (0, False)}
_SKIPPED |= {13: (2, True), 15: (0, True)}
_RETRY_FRAMES = 10
_USERINFO = {"skin": "male/grunt", "rate": "25000", "hand": "2", "msg": "0", "fov": "90"}


class Phase(Enum):
    CONNECTING = auto()
    LOADING = auto()
    IN_GAME = auto()
    GONE = auto()  # Left, kicked or refused.


def stand_still(_: "Client") -> Sequence[Command]:
    return [Command()]


class Client:
    def __init__(
        self,
        port: int,
        name: str | bytes,
        pilot: Pilot = stand_still,
        userinfo: Mapping[str, str] | None = None,
        address: str = "127.0.0.1",
    ) -> None:
        """Connects to that port on 127.0.0.1. Another loopback `address` makes it another host."""
        self.pilot = pilot
        self.phase = Phase.CONNECTING
        self.slot = -1
        self.levels_entered = 0
        self.slow_to_load = False  # While set, it stays on the loading screen.
        self.state = PlayerState()
        self.printed: deque[bytes] = deque(maxlen=200)
        self.downloads: list[int] = []  # The size of each piece offered; -1 is a refusal.
        self._userinfo = {**_USERINFO, **(userinfo or {})}
        self._name = name
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind((address, 0))
        self._socket.setblocking(False)
        self._server = ("127.0.0.1", port)
        self._qport = self._socket.getsockname()[1]
        self._channel = Channel(self._qport)
        self._frames: dict[int, PlayerState] = {}
        self._last_frame = -1
        self._level_to_begin: int | None = None
        self._retry_in = 0

    @property
    def in_game(self) -> bool:
        return self.phase is Phase.IN_GAME

    def fileno(self) -> int:
        return self._socket.fileno()

    def command(self, text: str | bytes) -> None:
        """Sends a console command, such as `use railgun`, with the next packet."""
        self._channel.send_reliably(_CLC_STRING + _bytes(text) + b"\0")

    def change(self, name: str | bytes | None = None, **userinfo: str) -> None:
        self._name = self._name if name is None else name
        self._userinfo |= userinfo
        self._channel.send_reliably(_CLC_USERINFO + self._userinfo_bytes() + b"\0")

    def absolute(self, command: Command) -> Command:
        """The command that makes the view point along the given one's angles."""
        pitch, yaw, _ = self.state.delta_angles
        return replace(command, pitch=command.pitch - pitch, yaw=command.yaw - yaw)

    def leave(self) -> None:
        if self.phase in (Phase.LOADING, Phase.IN_GAME):
            self._transmit(_CLC_STRING + b"disconnect\0")
        self.phase = Phase.GONE
        self._socket.close()

    def act(self) -> None:
        """Sends one frame's worth."""
        if self.phase is Phase.CONNECTING:
            if self._retry_in == 0:
                self._socket.sendto(_OUT_OF_BAND + b"getchallenge\n", self._server)
            self._retry_in = (self._retry_in + 1) % _RETRY_FRAMES
        elif self.phase is Phase.LOADING:
            if self._level_to_begin is not None and not self.slow_to_load:
                self.command(f"begin {self._level_to_begin}")
                self._level_to_begin = None
            self._transmit(b"")
        elif self.phase is Phase.IN_GAME:
            commands = self.pilot(self)
            for start in range(0, len(commands), 3):
                batch = commands[start : start + 3]
                self._transmit(move_message(self._last_frame, batch), skip=len(batch) - 1)

    def listen(self) -> None:
        """Takes in everything that has arrived."""
        while self.phase is not Phase.GONE:
            try:
                packet = self._socket.recv(4096)
            except BlockingIOError:
                return
            if packet.startswith(_OUT_OF_BAND):
                self._handshake(packet[4:])
            elif self.phase is not Phase.CONNECTING:
                reader = Reader(self._channel.receive(packet))
                while reader and self._read_message(reader):
                    pass

    def _transmit(self, message: bytes, skip: int = 0) -> None:
        for packet in self._channel.packets(message, skip):
            self._socket.sendto(packet, self._server)

    def _userinfo_bytes(self) -> bytes:
        rest = "".join(f"\\{key}\\{value}" for key, value in self._userinfo.items())
        return b"\\name\\" + _bytes(self._name) + _bytes(rest)

    def _handshake(self, text: bytes) -> None:
        if self.phase is not Phase.CONNECTING:
            return
        if text.startswith(b"challenge "):
            request = b'connect 34 %d %b "%b"\n'
            request %= (self._qport, text.split()[1], self._userinfo_bytes())
            self._socket.sendto(_OUT_OF_BAND + request, self._server)
        elif text.startswith(b"client_connect"):
            self._channel = Channel(self._qport)
            self._load()
        elif text.startswith(b"print"):
            self.printed.append(text[6:])
            self.phase = Phase.GONE

    def _load(self) -> None:
        self.phase, self._last_frame, self._level_to_begin = Phase.LOADING, -1, None
        self.command("new")

    def _read_message(self, reader: Reader) -> bool:
        """False at the first message that it cannot step over, and after the player's state."""
        kind = reader.byte()
        if kind in _SKIPPED:
            size, has_string = _SKIPPED[kind]
            reader.take(f"{size}x")
            if has_string:
                reader.string()
        elif kind == _SOUND:
            flags = reader.take("Bx")[0]
            sizes = {1: 1, 2: 1, 4: 6, 8: 2, 16: 1}
            reader.take(f"{sum(size for bit, size in sizes.items() if flags & bit)}x")
        elif kind == _PRINT:
            reader.byte()
            self.printed.append(reader.string())
        elif kind == _STUFFTEXT:
            self._obey(reader.string())
        elif kind == _SERVERDATA:
            self._level_to_begin = reader.take("4xix")[0]
            reader.string()
            self.slot = reader.take("h")[0]
            reader.string()
        else:
            self._read_last_message(kind, reader)
            return False
        return True

    def _read_last_message(self, kind: int, reader: Reader) -> None:
        if kind == _DISCONNECT:
            self.phase = Phase.GONE
        elif kind == _RECONNECT:
            self.phase, self._retry_in = Phase.CONNECTING, 0
        elif kind == _DOWNLOAD:
            self.downloads.append(reader.take("h")[0])
        elif kind == _FRAME:
            self._read_frame(reader)

    def _obey(self, text: bytes) -> None:
        for line in text.split(b"\n"):
            if line == b"reconnect":
                self._load()
            elif line.startswith(b"cmd \x7fc version"):  # q2pro insists on an answer.
                self.command(b"\x7fc version q2sentry lab")

    def _read_frame(self, reader: Reader) -> None:
        number, base_number, area_bytes = reader.take("iixB")
        reader.take(f"{area_bytes + 1}x")
        base = PlayerState() if base_number <= 0 else self._frames.get(base_number % 16)
        if base is None or self._level_to_begin is not None:
            self._last_frame = -1
            return
        self.state = self._frames[number % 16] = read_player_state(reader, base)
        self._last_frame = number
        if self.phase is Phase.LOADING:
            self.phase = Phase.IN_GAME
            self.levels_entered += 1


def _bytes(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode("latin-1")

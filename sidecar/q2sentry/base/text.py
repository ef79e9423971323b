"""Makes text that players chose safe to carry around."""

import unicodedata

# Quake 2 draws a byte with its high bit set as the same glyph in green.
_GLYPHS = bytes(low if 0x20 <= (low := byte & 0x7F) < 0x7F else ord("?") for byte in range(256))
_INERT = str.maketrans('\\";$%', "/',??")


def display_name(raw: bytes) -> str:
    """Printable ASCII only, so no name can break a log line or steer a terminal.

    The result may still hold quotes and markup: escape it for wherever it goes.
    """
    return raw.translate(_GLYPHS).decode("ascii")


def printable(text: str) -> str:
    """The same promise for text that is already Unicode, such as a file name."""
    return "".join(character if character.isprintable() else "?" for character in text)


def game_text(text: str) -> str:
    """An admin's words, fit for the game's font, a userinfo string and a quoted console line."""
    letters = unicodedata.normalize("NFKD", text)
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return display_name(plain.encode("ascii", "replace")).translate(_INERT)

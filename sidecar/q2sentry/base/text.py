"""Makes text that players chose safe to carry around."""

import unicodedata

# The game's font has a second pair of brackets, and repeats itself in green above 0x7F.
_GLYPHS = 2 * (b"?" * 0x10 + b"[]" + b"?" * 0x0E + bytes(range(0x20, 0x7F)) + b"?")
_INERT = str.maketrans('\\";$%', "/',??")


def display_name(raw: bytes) -> str:
    """Printable ASCII only, so no name can break a log line or steer a terminal.

    The result may still hold quotes and markup: escape it for wherever it goes.
    """
    return raw.translate(_GLYPHS).decode("ascii")


def name_key(name: str) -> str:
    """The same for names that differ only in case, spaces and ornaments.

    Each engine's `status` prints ornaments in its own way, and a copied name often has one more.
    """
    return "".join(filter(str.isalnum, name.lower())) or name.strip()


def printable(text: str) -> str:
    """The same promise for text that is already Unicode, such as a file name."""
    return "".join(character if character.isprintable() else "?" for character in text)


def game_text(text: str) -> str:
    """An admin's words, fit for the game's font, a userinfo string and a quoted console line."""
    letters = unicodedata.normalize("NFKD", text)
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return display_name(plain.encode("ascii", "replace")).translate(_INERT)

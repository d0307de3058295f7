"""Users' files as text, whichever editor, spreadsheet or shell saved them."""

import json
import logging

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it warns of an empty file


def encoding_of(head: bytes) -> str:
    """Tell UTF-8, -16 and -32 apart by the first bytes of a file too large for `decode`."""
    return json.detect_encoding(head)


def decode(data: bytes) -> str:
    """Decode as Unicode, or else as Windows-1252, which Excel's plain "CSV" uses. Never fails."""
    from bs4.dammit import UnicodeDammit

    encodings = [encoding_of(data), "windows-1252", "latin-1"]
    return UnicodeDammit(data, user_encodings=encodings).unicode_markup or ""

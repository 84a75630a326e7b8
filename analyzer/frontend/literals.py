"""The values of integer, character and string literals."""

import re

INTEGER = re.compile(r"(0x[0-9a-f]+|0b[01]+|0[0-7]*|[1-9][0-9]*)(u?l{0,2}|l{1,2}u)", re.IGNORECASE)
QUOTED = re.compile(r"""L?(?:(")(?>(?:[^"\\]|\\.)*)"|'(?>(?:[^'\\]|\\.)+)')""")
"""A string, whose opening quote is the first group, or a character constant."""

_CHARACTER = re.compile(r"\\x([0-9a-fA-F]+)|\\([0-7]{1,3})|\\(.)|(.)", re.DOTALL)
_ESCAPES = dict(zip("abefnrtv", "\a\b\x1b\f\n\r\t\v", strict=True))


def integer_value(digits: str) -> int | None:
    """The value of an integer literal without its suffix, if 64 bits hold it."""
    base = 8 if digits[0] == "0" and digits.isdigit() else 0
    return None if len(digits) > 100 or (number := int(digits, base)) >> 64 else number


def characters(quoted: str) -> list[int]:
    body = quoted[:-1].partition(quoted[-1])[2]
    return [
        int(hexadecimal, 16)
        if hexadecimal
        else int(octal, 8)
        if octal
        else ord(plain or _ESCAPES.get(code, code))
        for hexadecimal, octal, code, plain in _CHARACTER.findall(body)
    ]


def character_value(quoted: str) -> int:
    """One character is signed; of several, the last four make an `int`."""
    codes = characters(quoted)[-4:]
    return int.from_bytes(bytes(code & 255 for code in codes), "big", signed=len(codes) in (1, 4))

"""What an unquoted YAML scalar means to Kubernetes and Helm, which follow YAML 1.1 in Go's way."""

import math
import re
import struct
from typing import Any

_WORDS: dict[str, Any] = {
    **dict.fromkeys("y Y yes Yes YES on On ON true True TRUE".split(), True),
    **dict.fromkeys("n N no No NO off Off OFF false False FALSE".split(), False),
    **dict.fromkeys(["", "~", "null", "Null", "NULL"], None),
    **dict.fromkeys([".nan", ".NaN", ".NAN"], math.nan),
    **{
        f"{sign}.{word}": float(f"{sign}inf")
        for sign in ("", "+", "-")
        for word in ("inf", "Inf", "INF")
    },
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|0|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_FRACTION = re.compile(r"\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?")


def resolve(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789" or (text[0] == "." and not _FRACTION.fullmatch(text)):
        return text
    plain = text.replace("_", "")
    if _INTEGER.fullmatch(plain):
        number = int(re.sub(r"^([-+]?)0(?=[0-7])", r"\g<1>0o", plain), 0)
        if -(2**63) <= number < (2**63 if plain[0] == "+" else 2**64):
            return number
    if _FLOAT.fullmatch(plain) and math.isfinite(float(plain)):
        return float(plain)
    return text


def as_json_number(number: float) -> float:
    """Return 1000 for 1e3, since JSON has one kind of number and Go writes it that way."""
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def as_key(value: str | float) -> str:
    """Return the text that a map's key becomes in JSON."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, float):
        return str(value)
    # Go writes the shortest text that gives the same 32 bits.
    single = (
        struct.unpack("f", struct.pack("f", value))[0] if abs(value) < 3.4e38 else value * math.inf
    )
    if not math.isfinite(single):
        return str(single).replace("inf", ".inf").replace("nan", ".nan")
    texts = (f"{single:.{digits}e}" for digits in range(9))
    shortest = next(
        text for text in texts if struct.pack("f", float(text)) == struct.pack("f", single)
    )
    is_plain = -4 <= int(shortest.partition("e")[2]) < 6
    return repr(float(shortest)).removesuffix(".0") if is_plain else shortest

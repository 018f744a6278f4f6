"""Splits text into words, and folds their case and accents."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple, cast

MAX_WORD_CHARACTERS = 64

# How a word is attached to its neighbours. Exact identifiers are recognised by these marks.
JOINED = 2  # follows `.` or `::` in a name, or another character of a script without spaces
UNDERSCORE_BEFORE = 4
SIGN_AFTER = 8  # `_`, `++` or `#`
CAPITAL = 16

_ASCII_WORD = re.compile(r"[A-Za-z0-9]+")
_SIGN = re.compile(r"(?:\+\+|#)(?![A-Za-z+#])")
_UNSPACED_SCRIPTS = ("Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar")
_INVISIBLE = dict.fromkeys([0x20, 0xAD, 0x200C, 0x200D, 0x640, *range(0xFE00, 0xFE10)])
_VOWEL_POINTS = dict.fromkeys([*range(0x591, 0x5C8), *range(0x64B, 0x653), 0x670])
_ACCENTS = dict.fromkeys(range(0x300, 0x370)) | _VOWEL_POINTS
_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "ħ": "h", "æ": "ae", "œ": "oe"}
_FOLDED = _ACCENTS | str.maketrans(_LETTERS | {"ß": "ss", "ς": "σ", "þ": "th"})


class Word(NamedTuple):
    start: int
    end: int
    spelling: str  # lower case, with its accents
    marks: int
    unspaced: bool  # one character of Chinese, Japanese, Korean, Thai or the like


@cache
def _unicode_word() -> re.Pattern[str]:
    import regex

    unspaced = "[ー々" + "".join(rf"\p{{{script}}}" for script in _UNSPACED_SCRIPTS) + "]"
    letter = rf"[[\p{{L}}\p{{N}}]--{unspaced}]"
    pattern = (
        rf"([{unspaced}&&[\p{{L}}\p{{N}}]][\p{{M}}ﾞﾟ]*)|\p{{Emoji_Presentation}}"
        rf"|{letter}[{letter}\p{{M}}\u00ad\u200c\u200d]*"
    )
    return cast("re.Pattern[str]", regex.compile(pattern, regex.V1))


def split_words(text: str) -> list[Word]:
    return list(iter_words(text))


def iter_words(text: str) -> Iterator[Word]:
    is_ascii, last_end, last_unspaced = text.isascii(), -1, False
    for match in (_ASCII_WORD if is_ascii else _unicode_word()).finditer(text):
        start, end = match.span()
        typed, unspaced = match[0], bool(match.lastindex)
        spelling = typed.lower()
        marks = CAPITAL if spelling != typed else 0
        if start:
            gap = text[last_end:start] if last_end > 0 else None
            if text[start - 1] == "_":
                marks |= UNDERSCORE_BEFORE
            if gap == "" if unspaced else gap in (".", "::"):
                marks |= JOINED if unspaced == last_unspaced else 0
        following = text[end : end + 1]
        if following == "_" or (following in ("+", "#") and _SIGN.match(text, end)):
            marks |= SIGN_AFTER
        if not is_ascii:
            spelling = unicodedata.normalize("NFKC", typed).replace("İ", "i").lower()
            spelling = spelling.translate(_INVISIBLE)
        if spelling and (is_ascii or fold(spelling)):
            yield Word(start, end, spelling[:MAX_WORD_CHARACTERS], marks, unspaced)
            last_end, last_unspaced = end, unspaced


def fold(spelling: str) -> str:
    """A lower-case word without its accents."""
    if spelling.isascii():
        return spelling
    # Cyrillic short i is a letter of its own, though Unicode writes it with an accent.
    pieces = (
        unicodedata.normalize("NFD", piece).translate(_FOLDED) for piece in spelling.split("й")
    )
    return unicodedata.normalize("NFC", "й".join(pieces))


class Name(NamedTuple):
    """Several words, or a word and a sign, that are searched for as one."""

    text: str
    first: int  # index of its first word
    last: int


def find_names(text: str, words: list[Word]) -> list[Name]:
    """`work_mem`, `__init__` and `c++` whole; `os.path.join` and unspaced scripts in pairs."""
    names, first = [], 0
    for index, word in enumerate(words):
        if word.marks & JOINED:
            pair = f"{fold(words[index - 1].spelling)}.{fold(word.spelling)}"
            names.append(Name(pair, index - 1, index))
        following = words[index + 1] if index + 1 < len(words) else None
        if (
            following
            and word.marks & SIGN_AFTER
            and not text[word.end : following.start].strip("_")
        ):
            continue
        if first < index or word.marks & (UNDERSCORE_BEFORE | SIGN_AFTER):
            before = "_" if words[first].marks & UNDERSCORE_BEFORE else ""
            after = text[word.end].replace("+", "++") if word.marks & SIGN_AFTER else ""
            whole = "_".join(fold(part.spelling) for part in words[first : index + 1])
            names.append(Name(before + whole[: 2 * MAX_WORD_CHARACTERS] + after, first, index))
        first = index + 1
    return names

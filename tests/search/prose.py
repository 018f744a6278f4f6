"""Filler text, different for each seed, in which no test searches."""

import random

_SYLLABLES = [consonant + vowel for consonant in "bfgklmnprtvz" for vowel in "aou"]


def filler(seed, words=60):
    pick = random.Random(seed)
    return " ".join("".join(pick.choices(_SYLLABLES, k=3)) for _ in range(words))


def paragraph(seed, text="", words=60):
    return f"<p>{filler(seed, words // 2)} {text} {filler(f'{seed}.', words // 2)}</p>"

"""How likely it is that one word was typed for another."""

_VOWELS = frozenset("aeiouy")
_SOUND_ALIKE = {
    frozenset(pair) for pair in "cs ck sz kq cq gj mn td fv bp ct st sx cx iy uw".split()
}
_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_NEIGHBOURS = {frozenset(row[i : i + 2]) for row in _KEY_ROWS for i in range(len(row) - 1)}

_DOUBLING = 0.4
_SWAP = 0.55
_DROPPED_VOWEL, _DROPPED = 0.6, 0.75
_ADDED_VOWEL, _ADDED = 0.75, 0.95
_OTHER_VOWEL, _SIMILAR, _ADJACENT_KEY, _OTHER = 0.7, 0.85, 1.0, 1.25
# People seldom get the ends of a word wrong, the start least of all.
_FIRST_LETTER, _LAST_LETTER = 0.5, 0.15


def slip_cost(typed: str, meant: str) -> float:
    """An edit distance in which common slips, such as a doubled letter, cost less than 1."""
    added = [_gap_cost(typed, i, _ADDED_VOWEL, _ADDED) for i in range(len(typed))]
    dropped = [_gap_cost(meant, j, _DROPPED_VOWEL, _DROPPED) for j in range(len(meant))]
    rows = [[sum(dropped[:j]) for j in range(len(meant) + 1)]]
    for i, letter in enumerate(typed):
        above = rows[-1]
        row = [above[0] + added[i]]
        for j, wanted in enumerate(meant):
            cost = above[j] + (0 if letter == wanted else _change_cost(letter, wanted))
            cost = min(cost, above[j + 1] + added[i], row[j] + dropped[j])
            if i and j and letter == meant[j - 1] and wanted == typed[i - 1]:
                cost = min(cost, rows[-2][j - 1] + _SWAP)
            row.append(cost)
        rows.append(row)
    ends = _FIRST_LETTER * (typed[0] != meant[0]) + _LAST_LETTER * (typed[-1] != meant[-1])
    return rows[-1][-1] + ends


def _gap_cost(word: str, index: int, vowel: float, other: float) -> float:
    if index and word[index] == word[index - 1]:
        return _DOUBLING
    return vowel if word[index] in _VOWELS else other


def _change_cost(typed: str, meant: str) -> float:
    pair = frozenset((typed, meant))
    if pair <= _VOWELS:
        return _OTHER_VOWEL
    return _SIMILAR if pair in _SOUND_ALIKE else _ADJACENT_KEY if pair in _NEIGHBOURS else _OTHER

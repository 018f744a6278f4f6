"""How alike the candidates' texts are. Pages that answer a long query tend to resemble the best."""

import numpy as np
from numpy.typing import NDArray

from mycel.index.document import Zone
from mycel.search.evidence import Evidence
from mycel.text.analysis import TERM_SHIFT

_OPENING_WORDS = 200


def likeness(evidence: Evidence) -> NDArray[np.float32]:
    """The cosine between each two candidates, over their titles and opening words."""
    count = len(evidence.starts)
    openings = [
        evidence.tokens[start : min(start + _OPENING_WORDS, end)]
        for start, end in evidence.starts[:, [Zone.TITLE, Zone.LINKS]].tolist()
    ]
    rows = np.arange(count).repeat([len(opening) for opening in openings])
    terms = (np.concatenate(openings) >> TERM_SHIFT).astype(np.intp)
    cells, repeats = np.unique(terms * count + rows, return_counts=True)
    _, column, holders = np.unique(cells // count, return_inverse=True, return_counts=True)
    vectors = np.zeros((count, len(holders)), np.float32)
    vectors[cells % count, column] = np.sqrt(repeats) * np.log(count / holders)[column]
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
    shared = vectors[:, holders > 1]
    cosines = shared @ shared.T
    np.fill_diagonal(cosines, 0)
    return cosines

"""People name a language by two letters (ISO 639-1); Common Crawl uses three (ISO 639-3)."""

import re

from mycel.errors import MycelError

_PAIRS = """
    af afr am amh ar ara az aze be bel bg bul bn ben bo bod br bre bs bos ca cat cs ces cy cym
    da dan de deu el ell en eng eo epo es spa et est eu eus fa fas fi fin fo fao fr fra fy fry
    ga gle gd gla gl glg gu guj ha hau he heb hi hin hr hrv ht hat hu hun hy hye id ind ig ibo
    is isl it ita ja jpn jv jav ka kat kk kaz km khm kn kan ko kor ku kur ky kir la lat lb ltz
    lo lao lt lit lv lav mg mlg mi mri mk mkd ml mal mn mon mr mar ms msa mt mlt my mya nb nor
    ne nep nl nld nn nno no nor oc oci or ori pa pan pl pol ps pus pt por ro ron ru rus rw kin
    sa san sd snd si sin sk slk sl slv so som sq sqi sr srp su sun sv swe sw swa ta tam te tel
    tg tgk th tha tk tuk tl tgl tr tur tt tat ug uig uk ukr ur urd uz uzb vi vie xh xho yi yid
    yo yor zh zho zu zul
""".split()
_THREE_LETTERS = dict(zip(_PAIRS[::2], _PAIRS[1::2], strict=True))


def three_letter_code(typed: str) -> str:
    code = re.split("[-_]", typed.strip().lower())[0]  # `en-GB`
    if re.fullmatch("[a-z]{3}", code):
        return code
    if code not in _THREE_LETTERS:
        raise MycelError(f"{typed!r} is not a language code. Write it as en, or as eng.")
    return _THREE_LETTERS[code]

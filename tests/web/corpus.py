"""The pages that the web tests search."""

from datetime import UTC, datetime

from mycel.audience import Audience
from mycel.store.capture import Source
from tests.support import day, page

LOCKS = "https://db.example/docs/locks"
DIARY = "https://diary.example/today"
SHY = "https://db.example/shy"
GONE = "https://db.example/gone"
MANUAL = "https://db.example/manual.pdf"
MARKUP = "<img src=x onerror=\"document.title='ran'\"><b id=injected>"
MARKED = "https://markup.example/'><b id=injected>?a=<b id=injected>"

_ESCAPED = MARKUP.replace("<", "&lt;")
_PDF = (
    b"%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
    b"2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
    b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 400 100]/Contents 4 0 R/Resources"
    b"<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>endobj\n"
    b"4 0 obj<</Length 55>>stream\nBT /F 12 Tf 9 50 Td (The gearbox needs fresh oil) Tj ET\n"
    b"endstream endobj\ntrailer<</Root 1 0 R>>"
)
_PLANTS = "fern moss ivy oak ash elm yew birch larch maple aspen alder hazel holly rowan".split()


def captures():
    yield page(LOCKS, "<p>An advisory lock was once a new idea.</p>", title="Locks", date=day(0))
    yield page(
        LOCKS,
        "<h1>Explicit locking</h1><p>An advisory lock means what the application wants it to "
        'mean. See <a href="../index.html">the index</a>.</p>',
        title="Explicit locking",
        date=day(5),
    )
    yield page(
        "https://news.example/fresh",
        "<p>A lock was picked this morning, the police said, by a person who had lost the key.</p>",
        title="Lock picked",
        date=datetime.now(UTC),
    )
    yield page(
        "https://de.example/schloss",
        "<p>Das Wort lock ist englisch und bedeutet, dass eine Tür mit einem Schloss nicht mehr "
        "geöffnet werden kann, wenn man den Schlüssel nicht hat.</p>",
        title="Das Schloss",
        lang="de",
    )
    yield page(
        DIARY,
        "<p>The zeppelinist lost an advisory lock.</p>",
        title="Zeppelinist",
        audience=Audience.OWNER,
        source=Source.EXTENSION,
    )
    yield page(SHY, "<p>An early bashful page.</p>", title="Bashful")
    noarchive = '<meta name="robots" content="noarchive">'
    yield page(SHY, "<p>A bashful page.</p>", title="Bashful", head=noarchive, date=day(1))
    yield page(GONE, "<p>A vanished page.</p>", title="Vanished")
    yield page(GONE, status=404, date=day(1))
    yield page(MARKED, f"<p>The tricky text {_ESCAPED} \x01 ends here.</p>", title=_ESCAPED)
    pdf = page(MANUAL, headers=[("Content-Type", "application/pdf")])
    pdf.body = _PDF
    yield pdf
    for number, plant in enumerate(_PLANTS):
        words = " ".join(f"{plant}{n}" for n in range(60))
        url = f"https://{plant}.example/a/long/way/down/the/garden/path/to/{plant}.html"
        body = f"<p>The {plant} grows in the garden, beside {words}.</p>"
        yield page(url, body, title=f"All about the {plant} in the garden", date=day(number))

"""python -m benchmarks.changing_sites DOCWEB PORT: many small sites, a tenth of whose pages change.

Site N is at 127.1.(N // 250).(N % 250 + 1). Its text is paragraphs of the docweb.
"""

import html
import random
import sys
import time
from pathlib import Path

from aiohttp import web
from selectolax.lexbor import LexborHTMLParser

SITES = 300
PAGES_PER_SITE = 40
_CHANGES_EVERY_SECONDS = 30


def addresses() -> list[str]:
    return [f"127.1.{number // 250}.{number % 250 + 1}" for number in range(SITES)]


def paragraphs_of(docweb: Path) -> list[str]:
    files = random.Random(0).sample(sorted(docweb.glob("sites/*/**/*.html")), 600)
    texts = (p.text() for file in files for p in LexborHTMLParser(file.read_bytes()).css("p"))
    return [html.escape(text) for text in texts if len(text) > 100]


def page_html(paragraphs: list[str], seed: str) -> str:
    chance = random.Random(seed)
    chosen = chance.sample(paragraphs, 12)
    links = "".join(f'<a href="/{number}">{number}</a> ' for number in range(1, PAGES_PER_SITE))
    title, body = " ".join(chosen[0].split()[:6]), "<p>".join(chosen)
    return f'<html lang="en"><title>{title}</title><nav>{links}</nav><main><p>{body}</main>'


def main(docweb: str, port: str) -> None:
    paragraphs = paragraphs_of(Path(docweb))

    async def answer(request: web.Request) -> web.Response:
        changes = request.path == "/" or request.path.endswith("0")
        edition = changes and time.time() // _CHANGES_EVERY_SECONDS
        text = page_html(paragraphs, f"{request.url} {edition}")
        return web.Response(text=text, content_type="text/html")

    app = web.Application()
    app.router.add_get(r"/{number:\d*}", answer)
    web.run_app(app, host=addresses(), port=int(port), print=None)


if __name__ == "__main__":
    main(*sys.argv[1:])

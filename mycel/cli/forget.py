"""`mycel forget`."""

from typing import TYPE_CHECKING

import click

from mycel.cli.common import pass_node, progress, tell
from mycel.plurals import counted

if TYPE_CHECKING:
    from mycel.node import Node


@click.command("forget")
@click.argument("urls", nargs=-1, required=True)
@click.option(
    "--site",
    is_flag=True,
    help="Forget whole sites with their subdomains, or a path and all below it.",
)
@click.option(
    "--undo", is_flag=True, help="Let sources store these again. What was erased stays erased."
)
@pass_node
def forget_command(node: "Node", urls: tuple[str, ...], site: bool, undo: bool) -> None:
    """Erase pages from the archive, the catalog and the index, for good.

    No crawl, import or peer brings them back. A URL stands for its http and https forms.
    """
    from mycel.index.indexer import catch_up
    from mycel.store.store import Store
    from mycel.upkeep.forget import forget, targets_named

    targets = targets_named(urls, sites=site)
    with Store(node) as store:
        if undo:
            before = store.exclusions.snapshot().forgotten.hashes
            store.exclusions.set_forgotten(remove=targets)
            if store.exclusions.snapshot().forgotten.hashes == before:
                raise click.ClickException(
                    "None of these was forgotten. Name them as before, with or without --site."
                )
            click.echo("They may be stored again, unless their whole site is forgotten too.")
            return
        erased = forget(store, targets)
    click.echo(f"Erased {counted(erased.pages, 'page')} ({counted(erased.captures, 'capture')}).")
    if not erased.pages:
        tell("Nothing was stored at that address, and now nothing will be. Check its spelling.")
    with progress("Indexing") as report:
        catch_up(node, report)

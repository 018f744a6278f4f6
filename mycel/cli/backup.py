"""`mycel backup`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mycel.cli.common import pass_node, progress, tell
from mycel.plurals import counted

if TYPE_CHECKING:
    from mycel.node import Node


@click.command("backup")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@pass_node
def backup_command(node: "Node", folder: Path) -> None:
    """Copy the node into DIR, while it runs.

    Run it again with the same DIR to copy only the new shards. To restore, copy DIR to a new
    folder and run `mycel --data FOLDER index`.
    """
    from mycel.store.backup import back_up
    from mycel.store.store import Store

    with Store(node) as store, progress("Shards") as report:
        done = back_up(store, folder, report)
    click.echo(
        f"Backed up {counted(done.shards, 'shard')}: copied {done.copied:,} "
        f"({done.bytes / 1e6:,.1f} MB), removed {done.removed:,} that the node no longer has."
    )
    tell(f"To restore: cp -a {shlex.quote(str(folder))} NEW && mycel --data NEW index")

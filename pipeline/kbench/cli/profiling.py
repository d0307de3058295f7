"""`kbench profile`. The job is imported late, to keep --help quick."""

from dataclasses import replace
from pathlib import Path

import click

from kbench.cli.measuring import open_bench
from kbench.cli.printing import print_run
from kbench.cli.shared import with_settings
from kbench.core.errors import UsageError
from kbench.system import progress
from kbench.system.settings import Settings

_OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)


@click.command()
@click.argument("revisions", metavar="[[BASE] REV]", nargs=-1)
@click.option("--callgrind", type=_OUTPUT, help="Write REV's profile for KCachegrind.")
@click.option("--flame-graph", type=_OUTPUT, help="Write a flame graph, as SVG.")
@with_settings("bench", "rule")
def profile(
    settings: Settings,
    revisions: tuple[str, ...],
    callgrind: Path | None,
    flame_graph: Path | None,
) -> int:
    """Show where REV's modelled time goes, or where it moved since BASE.

    Without a revision, the work tree's uncommitted edits are profiled against the last commit.
    """
    from kbench.jobs.profile import profile

    if len(revisions) > 2:
        raise UsageError("give one revision, or a base and a revision")
    if settings.meter not in ("auto", "model"):
        progress.say(f"meter: model, since {settings.meter} does not see where the time goes")
    bench = open_bench(replace(settings, meter="model"))
    sides = list(map(bench.resolver.target, revisions))
    if not sides:  # HEAD and the work tree, which are the same target if there are no edits
        edited = bench.resolver.work_tree()
        sides = list(dict.fromkeys([bench.resolver.target(bench.repo.resolve("HEAD")), edited]))
    base = sides[0] if sides[1:] else None
    run = profile(bench, base, sides[-1], callgrind_file=callgrind, flame_graph_file=flame_graph)
    return print_run(settings, run)


COMMANDS = (profile,)

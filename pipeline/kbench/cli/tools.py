"""The commands that look at files, the host and the cache."""

from pathlib import Path

import click

from kbench.cli.options import FILE
from kbench.cli.printing import print_result
from kbench.cli.shared import with_settings
from kbench.system.settings import Settings


@click.command()
@with_settings()
def scenarios(settings: Settings) -> None:
    """List the suites and scenarios."""
    from kbench.jobs.scenarios import describe, render

    print_result(settings, describe(settings.listing), render(settings.listing))


@click.command()
@click.argument("file", type=FILE)
@with_settings("table")
def routes(settings: Settings, file: Path) -> None:
    """Say what a routing table file holds."""
    from kbench.routes.reading import read_routes, render

    summary = read_routes(file, settings.routes_format).summary()
    print_result(settings, summary, f"{file}: {render(summary)}")


@click.command()
@click.argument("file", type=FILE)
@click.option(
    "--unit",
    type=click.Choice(["ps", "ns", "us", "ms", "s"]),
    help="The unit of the figures, where the file gives none.",
)
@click.option(
    "--decimal-mark",
    type=click.Choice([".", ","]),
    help="Settles whether 1,234 is about one or about a thousand.",
)
@click.option(
    "--series-by",
    metavar="COLUMN",
    multiple=True,
    help="Compare only rows that agree in this column, such as the host. Repeatable.",
)
@click.option(
    "--ignore-column",
    metavar="COLUMN",
    multiple=True,
    help="Read the file as if it lacked this column. Repeatable.",
)
@with_settings("rule")
def detect(
    settings: Settings,
    file: Path,
    unit: str | None,
    decimal_mark: str | None,
    series_by: tuple[str, ...],
    ignore_column: tuple[str, ...],
) -> int:
    """Apply the rule to a series of figures in a CSV file."""
    from kbench.jobs.detect import detect, render

    found = detect(
        file,
        settings.rule,
        unit=unit,
        decimal_mark=decimal_mark,
        series_by=series_by,
        ignored=ignore_column,
    )
    print_result(settings, found, render(found))
    return found.exit_code


@click.command()
@click.option(
    "--noise",
    "revision",
    is_flag=False,
    flag_value="HEAD",
    metavar="[REV]",
    help="Also boot REV against itself, to find the smallest change this host can see. [HEAD]",
)
@with_settings("bench", "rule")
def doctor(settings: Settings, revision: str | None) -> int:
    """Say what this host can do, and how to mend what it lacks."""
    from kbench.jobs.doctor import doctor

    diagnosis = doctor(settings, revision)
    print_result(settings, diagnosis, diagnosis.render())
    return diagnosis.exit_code


@click.command()
@click.argument("revision", metavar="[REV]", default="HEAD")
@click.option(
    "--output",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    default="cpu-profile.toml",
    help="Where the profile goes, if it beats the default. [cpu-profile.toml]",
)
@with_settings("bench")
def calibrate(settings: Settings, revision: str, output: Path) -> int:
    """Fit the model's CPU profile to this host, by timing REV. [HEAD]"""
    from kbench.jobs.calibrate import calibrate

    found = calibrate(settings, revision, output)
    print_result(settings, found, found.render())
    return found.exit_code


@click.group()
def cache() -> None:
    """Look after the cache folder."""


@cache.command()
@with_settings()
def info(settings: Settings) -> None:
    """Show what the cache holds."""
    from kbench.build.housekeeping import sizes

    parts = sizes(settings.cache)
    total, limit = sum(parts.values()), round(settings.cache_limit_gb * 1e9)
    lines = [f"{settings.cache}: {total / 1e9:.2f} GB of {settings.cache_limit_gb:g} GB"]
    lines += [f"  {name:<10}{size / 1e9:8.2f} GB" for name, size in parts.items()]
    result = {"path": str(settings.cache), "bytes": total, "limit_bytes": limit, "parts": parts}
    print_result(settings, result, "\n".join(lines))


@cache.command()
@with_settings()
def clean(settings: Settings) -> None:
    """Remove the builds that no running kbench uses. Results and clones stay."""
    from kbench.build import housekeeping

    freed = housekeeping.clean(settings.cache)
    print_result(settings, {"freed_bytes": freed}, f"freed {freed / 1e9:.2f} GB")


COMMANDS = (doctor, calibrate, scenarios, routes, detect, cache)

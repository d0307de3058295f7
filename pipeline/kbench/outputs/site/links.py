"""The addresses of the site's pages, and of places in them. People keep links to all of these."""

import re
from collections.abc import Sequence
from urllib.parse import urlencode

from kbench.core.runs import Culprit, Run
from kbench.outputs.blocks import Section
from kbench.outputs.findings import culprit_anchor
from kbench.outputs.source_lines import source_anchor
from kbench.system.files import digest

PICKER = "compare.html"
RUNS = "runs.html"


def page_name(run: Run) -> str:
    return f"run-{digest(run.id)}.html"


def beside(index: str, page: str) -> str:
    """If the user gives the front page the name of another page, that one is renamed."""
    return f"kbench-{page}" if page == index.lower() else page


def pair(base: str, head: str) -> str:
    """The query has whole ids, since the made-up ids of tarballs may start alike."""
    return f"?{urlencode({'base': base, 'head': head})}"


def to_culprit(run: Run, culprit: Culprit) -> str:
    return f"{page_name(run)}#{_slug(culprit_anchor(culprit))}"


def sources(run: Run) -> dict[str, str]:
    """Map the anchor of each culprit to that of its annotated source."""
    profiled = (culprit for culprit in run.culprits if culprit.profile)
    return {_slug(culprit_anchor(each)): _slug(source_anchor(each)) for each in profiled}


def anchors(sections: Sequence[Section]) -> list[str]:
    found: list[str] = []
    for section in sections:
        name = _slug(section.anchor or section.title)
        found.append(f"{name}-{len(found)}" if name in found else name)
    return found


def _slug(title: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", title.lower())) or "section"

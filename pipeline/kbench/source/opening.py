"""Opens the repository that --repo names."""

from pathlib import Path

from kbench.source.mirror import Mirror
from kbench.source.repository import Repository
from kbench.source.urls import is_url


def open_repository(location: str, cache: Path) -> Repository:
    """Open a local repository, or mirror a URL in the cache as far as that is needed."""
    repos = cache.absolute() / "repos"
    return Mirror(location, repos) if is_url(location) else Repository.local(location, repos)

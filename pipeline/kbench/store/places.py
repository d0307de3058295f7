"""Where a store is if the user gives no --results."""

import re
from pathlib import Path

import platformdirs

from kbench.system.files import digest


def store_of_tree(tree: str) -> Path:
    """`tree` is the top of a kernel tree, or its URL without credentials."""
    name = re.sub(r"[^\w.-]", "_", Path(tree).name.removesuffix(".git"), flags=re.ASCII)[:40]
    return platformdirs.user_data_path("kbench") / "trees" / f"{name}-{digest(tree)[:12]}"


def shared_store() -> Path:
    """Earlier releases kept the results of all kernel trees together here."""
    return platformdirs.user_data_path("kbench") / "results"

"""Prepares the source tree of one commit for a build."""

import posixpath
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from kbench.build.inputs import Inputs, is_empty
from kbench.build.patches import Fix, Patches
from kbench.core.errors import BuildError, HostError
from kbench.source.contents import complete_tree
from kbench.source.repository import LANDMARKS, LINK, Repository
from kbench.system import progress
from kbench.system.files import digest

_NEVER_INCLUDED = re.compile(r"Makefile|Kbuild|Kconfig|\.gitignore|.*\.(rst|yaml|json|sh|py)")
_REMEDIES = {"file": "clone it again", "submodule": "run git submodule update --init --recursive"}


def is_kernel_tree(repo: Repository, commit: str) -> bool:
    return repo.listing(commit, *LANDMARKS).keys() == set(LANDMARKS)


@dataclass(frozen=True)
class BuildJob:
    commit: str
    name: str
    tree: str  # git's id of the files to build, with submodules and fixes
    fixes: tuple[Fix, ...]
    listing: dict[str, str]
    absent: dict[str, str]  # as in `CompleteTree`

    @classmethod
    def of(cls, repo: Repository, commit: str, patches: Patches) -> "BuildJob":
        name = repo.describe(commit).name
        if not is_kernel_tree(repo, commit):
            raise BuildError(f"{name} is not a Linux tree")
        own = complete_tree(repo, commit)
        patched = patches.apply(repo, own.tree)
        listing = own.listing if patched.tree == own.tree else repo.listing(patched.tree)
        return cls(commit, name, patched.tree, patched.fixes, listing, own.absent)

    @cached_property
    def names(self) -> str:
        """A digest of what a build may learn of the tree without opening a file."""
        entries = self.listing.items()
        return digest("\0".join(f"{path} {e[:6]} {is_empty(e)}" for path, e in entries))

    @cached_property
    def namespace(self) -> str:
        """The ccache namespace. ccache does not notice when a new file shadows an included one.

        Shadowing takes a link, two files of one name, or a header with the name of a generated one.
        So only trees that agree in all of those share objects.
        """
        names = {path: posixpath.basename(path) for path in self.listing}
        shared = {
            name
            for name, count in Counter(names.values()).items()
            if name.endswith(".h") or (count > 1 and not _NEVER_INCLUDED.fullmatch(name))
        }
        links = (path + entry for path, entry in self.listing.items() if entry.startswith(LINK))
        return digest("\0".join(path for path, name in names.items() if name in shared), *links)

    def check_absent(self, inputs: Inputs, error: BuildError | None = None) -> None:
        """Raise `HostError` if the build may have looked for a file that the repository lacks."""
        if not self.absent:
            return
        # A ccache hit searches no include path, so any name in the path of an input counts too.
        parts = set("/".join(inputs.read).split("/"))
        needed = [p for p in self.absent if inputs.may_read(p) or posixpath.basename(p) in parts]
        first, *others = needed or self.absent
        kind, more = self.absent[first], f" and {len(others)} more" if others else ""
        lack = f"the repository lacks the {kind} {first}{more} of {self.name}"
        if needed:
            cause = f"\n{error}" if error else ""
            raise HostError(
                f"{lack}, which the build may read: {_REMEDIES[kind]}{cause}"
            ) from error
        if not error:
            progress.say(f"{lack}; the build does not look for it")

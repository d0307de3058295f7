"""Finds the files that the settings name, ignoring what an untrusted commit has checked out.

Untracked files are the operator's, and so are all files outside a kernel's checkout. A file that an
untrusted checkout tracks is replaced by a trusted commit's version.
"""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from kbench.core.errors import UsageError
from kbench.source.checkout import Blob, Checkout, CommitFiles, is_top
from kbench.source.repository import LINK, PROGRAM, SUBMODULE
from kbench.system.files import digest, digest_files, write_atomic

_MOST_LINKS = 40
_Source = Path | tuple[CommitFiles, Blob]


@dataclass(frozen=True)
class UntrustedPath:
    """A path in an untrusted checkout."""

    tracked: Checkout
    trusted: CommitFiles  # the files to use instead of the tracked ones
    inside: Path  # relative to the top of the checkout

    @property
    def is_tracked(self) -> bool:
        return self.tracked.tracks(self.inside)

    @property
    def is_committed(self) -> bool:
        """Whether the checkout or the trusted commit has it."""
        return self.is_tracked or bool(self.trusted.under(self.inside))

    @property
    def is_changed(self) -> bool:
        """Whether the checkout has put something here that the trusted commit lacks."""
        own = self.tracked.under(self.inside).items() - self.trusted.under(self.inside).items()
        return self.tracked.tracks_a_parent(self.inside) or bool(own)


class TrustedFiles:
    def __init__(
        self,
        checkout_at: Callable[[Path], Checkout | None],
        judge: Callable[[Checkout], CommitFiles | None],
    ) -> None:
        """`judge` returns the files to use instead of a checkout's, or None to trust it."""
        self._checkout_at = checkout_at
        self._judge = cache(judge)

    def locate(self, path: Path) -> tuple[Path, UntrustedPath | None]:
        """Follow only trusted links. The second value is None if the path ends up trusted."""
        real, parts, links = Path("/"), list(path.absolute().parts[1:]), 0
        while parts:
            part = parts.pop(0)
            step = real.parent if part == ".." else real / part
            if (target := self._link_at(step)) is None:
                real = step
                continue
            if (links := links + 1) > _MOST_LINKS:
                raise UsageError(f"{path}: too many levels of symbolic links")
            real, parts = Path("/"), [*(real / target).parts[1:], *parts]
        return real, self._untrusted(real)

    def copy(self, path: UntrustedPath, folder: Path, *, siblings: bool = False) -> Path | None:
        """Write the trusted version of a committed file or folder somewhere in `folder`.

        Returns None if there is none. With `siblings`, the files beside it are copied too.
        """
        files = dict(self._files(path))
        if not files:
            return None
        if siblings:
            files |= self._files(replace(path, inside=path.inside.parent), deep=False)
        names = (f"{name} {_identity(source)}" for name, source in sorted(files.items()))
        top = folder / digest(*names)
        for name, source in files.items():
            if (top / name).exists():
                continue
            if isinstance(source, Path):
                data, runs = source.read_bytes(), os.access(source, os.X_OK)
            else:
                data, runs = source[0].read(source[1]), source[1].mode == PROGRAM
            write_atomic(top / name, data, mode=0o755 if runs else 0o644)
        return top / path.inside

    def _untrusted(self, path: Path) -> UntrustedPath | None:
        """The outermost untrusted checkout counts, since it decides what its submodules hold."""
        tops = filter(is_top, (*reversed(path.parents), path))
        for checkout in filter(None, map(self._checkout_at, tops)):
            if trusted := self._judge(checkout):
                found = UntrustedPath(checkout, trusted, path.relative_to(checkout.top))
                if found.is_tracked or not os.path.lexists(path):  # otherwise it is the operator's
                    return found
        return None

    def _link_at(self, path: Path) -> str | None:
        if not (found := self._untrusted(path)):
            return str(path.readlink()) if path.is_symlink() else None
        blob = found.trusted.at(found.inside)
        return os.fsdecode(found.trusted.read(blob)) if blob and blob.mode == LINK else None

    def _files(self, path: UntrustedPath, *, deep: bool = True) -> Iterator[tuple[Path, _Source]]:
        """The trusted commit's files under the path, and the operator's untracked ones."""
        top, inside = path.tracked.top, path.inside
        names, on_disk = set(path.trusted.under(inside)), top / inside
        if not (on_disk.is_symlink() or path.tracked.tracks_a_parent(inside)):
            names.update(each.relative_to(top) for each in on_disk.glob("**/*" if deep else "*"))
        for name in (name for name in names if deep or name.parent == inside):
            real, found = self.locate(top / name)
            if not found:
                if real.is_file():
                    yield name, real
            elif (blob := found.trusted.at(found.inside)) and blob.mode != SUBMODULE:
                yield name, (found.trusted, blob)


def _identity(source: _Source) -> str:
    return digest_files(source) if isinstance(source, Path) else repr(source[1])

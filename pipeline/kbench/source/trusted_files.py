"""Files that the settings name, less all that an untrusted commit has put in a checkout.

What git does not track is the operator's, and so is all outside a kernel's checkout. What an
untrusted checkout tracks is replaced by the version of a trusted commit.
"""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from kbench.core.errors import UsageError
from kbench.source.checkout import Blob, Checkout, Version, is_top
from kbench.source.repository import LINK, PROGRAM, SUBMODULE
from kbench.system.files import digest, digest_files, write_atomic

_MOST_LINKS = 40
_Source = Path | tuple[Version, Blob]


@dataclass(frozen=True)
class Doubt:
    """An untrusted checkout, and the version to use in its place."""

    checkout: Checkout
    trusted: Version

    def is_operators(self, path: Path) -> bool:
        """Whether there is something on disk, and no commit has a part in it."""
        return not self.checkout.tracks(path) and os.path.lexists(self.checkout.top / path)


@dataclass(frozen=True)
class Place:
    """Where a path leads, if only trusted links are followed."""

    path: Path
    doubt: Doubt | None = None  # of the checkout that it lies in

    @property
    def inside(self) -> Path:
        assert self.doubt
        return self.path.relative_to(self.doubt.checkout.top)

    @property
    def is_tracked(self) -> bool:
        """Whether the checkout has put something here."""
        if not self.doubt:
            return False
        return self.doubt.checkout.tracks(self.inside)

    @property
    def is_committed(self) -> bool:
        """Whether it is to be taken from the trusted version."""
        if not self.doubt or self.doubt.is_operators(self.inside):
            return False
        return self.is_tracked or bool(self.doubt.trusted.under(self.inside))

    @property
    def is_changed(self) -> bool:
        """Whether the checkout has put something here that the trusted version lacks."""
        if not self.doubt:
            return False
        checkout, trusted = self.doubt.checkout, self.doubt.trusted
        own = checkout.under(self.inside).items() - trusted.under(self.inside).items()
        return checkout.tracks_a_parent(self.inside) or bool(own)


class TrustedFiles:
    def __init__(self, doubt_of: Callable[[Path], Doubt | None]) -> None:
        """`doubt_of` is asked about the top of each work tree that a path leads through."""
        self._doubt_of = doubt_of

    def locate(self, path: Path) -> Place:
        place, parts, links = Place(Path("/")), list(path.absolute().parts[1:]), 0
        while parts:
            part = parts.pop(0)
            step = self._place(place.path.parent if part == ".." else place.path / part)
            if (target := self._link_at(step)) is None:
                place = step
                continue
            if (links := links + 1) > _MOST_LINKS:
                raise UsageError(f"{path}: too many levels of symbolic links")
            place, parts = Place(Path("/")), [*(place.path / target).parts[1:], *parts]
        return place

    def copy(self, place: Place, folder: Path, *, siblings: bool = False) -> Path | None:
        """Write the trusted version of a committed file or folder somewhere in `folder`.

        None if there is no such version. With `siblings`, the files beside it come along.
        """
        assert place.doubt
        files = dict(self._files(place))
        if not files:
            return None
        if siblings:
            files |= self._files(self._place(place.path.parent), deep=False)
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
        return top / place.inside

    def _place(self, path: Path) -> Place:
        """The outermost untrusted checkout counts, since it decides what its submodules hold."""
        tops = filter(is_top, (*reversed(path.parents), path))
        for doubt in filter(None, map(self._doubt_of, tops)):
            place = Place(path, doubt)
            if not doubt.is_operators(place.inside):
                return place
        return Place(path)

    def _link_at(self, place: Place) -> str | None:
        if not place.doubt:
            return str(place.path.readlink()) if place.path.is_symlink() else None
        blob = place.doubt.trusted.at(place.inside)
        return os.fsdecode(place.doubt.trusted.read(blob)) if blob and blob.mode == LINK else None

    def _files(self, place: Place, *, deep: bool = True) -> Iterator[tuple[Path, _Source]]:
        """Those of the trusted version, and the operator's own among them."""
        assert place.doubt
        top, inside = place.doubt.checkout.top, place.inside
        names = set(place.doubt.trusted.under(inside))
        if not (place.path.is_symlink() or place.doubt.checkout.tracks_a_parent(inside)):
            names.update(each.relative_to(top) for each in place.path.glob("**/*" if deep else "*"))
        for name in (name for name in names if deep or name.parent == inside):
            found = self.locate(top / name)
            if not found.doubt:
                if found.path.is_file():
                    yield name, found.path
            elif (blob := found.doubt.trusted.at(found.inside)) and blob.mode != SUBMODULE:
                yield name, (found.doubt.trusted, blob)


def _identity(source: _Source) -> str:
    return digest_files(source) if isinstance(source, Path) else repr(source[1])

"""The commits of the tags that a commit is compared with."""

from kbench.source import baseline


def nearest_earlier_tag(repo, commit):
    return next((tag.commit for tag in baseline.earlier_tags(repo, commit)), None)


def last_release(repo, commit):
    found = baseline.last_release(repo, commit)
    return found and found.commit

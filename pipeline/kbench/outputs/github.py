"""kbench's comments and its issue on GitHub. Each is written once and then updated."""

import os
from collections.abc import Callable
from functools import cached_property

from msgspec import Struct

from kbench.outputs.rest import Refused, RestClient, ignoring

BODY_LIMIT = 65_536 - 300  # less room for the markers and a mention
WORKFLOW_LOGIN = "github-actions[bot]"

_COMMENT = "<!-- kbench -->"
_ISSUE = "<!-- kbench issue -->"
_ISSUE_TITLE = "kbench: routing regression"
_API = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}


class _User(Struct):
    login: str


class _CommentOrIssue(Struct):
    id: int = 0
    number: int = 0
    state: str = "open"
    body: str | None = None
    user: _User | None = None
    html_url: str = ""
    pull_request: object = None


class _RepositoryName(Struct):
    full_name: str = ""


class _PullEnd(Struct):
    sha: str = ""
    repo: _RepositoryName | None = None


class Pull(Struct):
    number: int
    merged_at: str | None = None
    head: _PullEnd | None = None
    base: _PullEnd | None = None
    merge_commit_sha: str | None = None

    def belongs_to(self, repository: str) -> bool:
        name = self.base.repo.full_name if self.base and self.base.repo else ""
        return name.lower() == repository.lower()


class GitHub(RestClient):
    service = "GitHub"
    url_setting = "GITHUB_API_URL"
    token_variable = "GITHUB_TOKEN"

    def __init__(self, repository: str, login: str | None, sleep: Callable[[float], None]) -> None:
        url = os.environ.get(self.url_setting) or "https://api.github.com"
        token = os.environ.get(self.token_variable, "").strip()
        super().__init__(url, token, sleep, {"Authorization": f"Bearer {token}", **_API})
        self._repository = repository
        self._root = f"repos/{repository}"
        self._given_login = login

    @cached_property
    def _login(self) -> str:
        with ignoring(403, 404):  # a workflow's token belongs to no user
            return self._given_login or self.call("GET", "user", _User).login
        return WORKFLOW_LOGIN

    def comment(self, number: int, text: Callable[[], str], marker: str = _COMMENT) -> str:
        """Leave `text` as kbench's one comment on a pull request, as `_put` does."""
        return self._put(f"issues/{number}/comments", "issues/comments", marker, text)

    def issue(self, commit: str, text: str) -> str:
        """Report on `commit` in the open issue. Only if there is none does one get opened."""
        return self.patiently(lambda: self._issue(f"<!-- kbench {commit} -->", text))

    def commit_comment(self, place: str, commit: str, text: str) -> str:
        """Report on `commit` in a comment on the commit `place`."""
        marker = f"<!-- kbench {commit} -->"
        return self._put(f"commits/{place}/comments", "comments", marker, lambda: text)

    def pulls_of(self, commit: str) -> list[Pull]:
        """Return this repository's pull requests that hold a commit, merged ones first."""
        path = f"{self._root}/commits/{commit}/pulls"
        pulls: list[Pull] = []
        with ignoring(404, 422):  # the commit is of another tree
            pulls = self.patiently(lambda: list(self.pages(path, list[Pull])))
        # A fork is also told of its upstream's, whose numbers mean something else here.
        ours = [pull for pull in pulls if pull.belongs_to(self._repository)]
        return sorted(ours, key=lambda pull: pull.merged_at is None)

    def pulls_from(self, owner: str, branch: str) -> list[Pull]:
        """Return the open pull requests from a branch, which may be a fork's."""
        path, head = f"{self._root}/pulls", f"{owner}:{branch}"
        return self.patiently(lambda: list(self.pages(path, list[Pull], head=head)))

    def heads(self, number: int) -> list[str]:
        """Return a pull request's head and GitHub's merge of it. Call this inside `patiently`."""
        with ignoring(404):  # the number is an issue's
            pull = self.call("GET", f"{self._root}/pulls/{number}", Pull)
            return [sha for sha in (pull.head and pull.head.sha, pull.merge_commit_sha) if sha]
        return []

    def _ours(self, post: _CommentOrIssue, marker: str) -> bool:
        if not (post.user and (post.body or "").startswith(marker)):
            return False
        return post.user.login.lower() == self._login.lower()

    def _put(self, path: str, edit_path: str, marker: str, text: Callable[[], str]) -> str:
        """Update our comment or else add one, and return its address. An empty text is not posted.

        Each try asks for `text` last, so that a push has little time to outdate it.
        """

        def look_and_write() -> str:
            posts = self.pages(f"{self._root}/{path}", list[_CommentOrIssue])
            old = next((post for post in posts if self._ours(post, marker)), None)
            method, place = ("PATCH", f"{edit_path}/{old.id}") if old else ("POST", path)
            body = text()
            return body and self._write(method, f"{self._root}/{place}", body=f"{marker}\n{body}")

        return self.patiently(look_and_write)

    def _issue(self, marker: str, text: str) -> str:
        path, markers = f"{self._root}/issues", _ISSUE + marker
        posts = self.pages(path, list[_CommentOrIssue], creator=self._login, state="all")
        issues = [post for post in posts if not post.pull_request and self._ours(post, _ISSUE)]
        for post in issues:
            if self._ours(post, markers):
                return self._write("PATCH", f"{path}/{post.number}", body=f"{markers}\n{text}")
        for post in issues:
            if post.state == "open":
                return self.comment(post.number, lambda: text, marker)
        return self._write("POST", path, title=_ISSUE_TITLE, body=f"{markers}\n{text}")

    def _write(self, method: str, path: str, **fields: str) -> str:
        try:
            return self.call(method, path, _CommentOrIssue, **fields).html_url
        except Refused as refusal:
            if refusal.status != 403:
                raise
            raise Refused(
                f"GITHUB_TOKEN may not write here ({refusal})\n"
                "It needs the permission `pull-requests: write`, `issues: write` for an issue, or "
                "`contents: write` for a comment on a commit. "
                "A fork's pull request always gets a read-only token: comment from workflow_run.",
                refusal.status,
            ) from None

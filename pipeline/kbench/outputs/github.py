"""kbench's comments and its issue on GitHub. Each is written once and then updated."""

import os
from collections.abc import Callable, Mapping
from functools import cached_property

import httpx
from msgspec import Struct

from kbench.core.errors import HostError
from kbench.outputs.rest import Refused, RestClient, ignoring

BODY_LIMIT = 65_536 - 300  # less room for the markers and a mention
WORKFLOW_LOGIN = "github-actions[bot]"

_COMMENT = "<!-- kbench -->"
_ISSUE = "<!-- kbench issue -->"
_ISSUE_TITLE = "kbench: routing regression"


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


class _Head(Struct):
    sha: str = ""


class _BaseRepository(Struct):
    full_name: str = ""


class _Base(Struct):
    repo: _BaseRepository | None = None


class Pull(Struct):
    number: int
    state: str = "open"
    merged_at: str | None = None
    head: _Head | None = None
    base: _Base | None = None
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
        super().__init__(url, os.environ.get(self.token_variable, "").strip(), sleep)
        self._repository = repository
        self._root = f"repos/{repository}"
        self._given_login = login

    def _headers(self, token: str) -> Mapping[str, str]:
        return {
            "Authorization": f"Bearer {token}",
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
        }

    def _follow(self, link: httpx.URL) -> httpx.URL:
        home = self._client.base_url
        if (link.scheme, link.netloc) != (home.scheme, home.netloc):
            raise HostError("GitHub's next page lies on another host; the token stays here")
        return link

    @cached_property
    def _login(self) -> str:
        with ignoring(403, 404):  # a workflow's token belongs to no user
            return self._given_login or self.call("GET", "user", _User).login
        return WORKFLOW_LOGIN

    def comment(self, number: int, text: str) -> str:
        """Leave `text` as kbench's one comment on a pull request, and return its address."""
        return self.patiently(lambda: self._comment(number, _COMMENT, text))

    def comment_on_head(
        self, number: int, text_for: Callable[[list[str]], str | None]
    ) -> str | None:
        """Comment with the text for the pull request's present head, if there is such a text.

        `text_for` gets the head and GitHub's merge of it, or no commit if `number` is an issue.
        """

        def work() -> str | None:
            issues = f"{self._root}/issues"
            place = self._place(f"{issues}/{number}/comments", f"{issues}/comments", _COMMENT)
            text = text_for(self._heads(number))  # last, so that a push has little time to come
            return self._write(*place, body=f"{_COMMENT}\n{text}") if text else None

        return self.patiently(work)

    def issue(self, commit: str, text: str) -> str:
        """Report on `commit` in the open issue. Only if there is none does one get opened."""
        return self.patiently(lambda: self._issue(f"<!-- kbench {commit} -->", text))

    def commit_comment(self, place: str, commit: str, text: str) -> str:
        """Report on `commit` in a comment on the commit `place`."""
        path, marker = f"{self._root}/commits/{place}/comments", f"<!-- kbench {commit} -->"
        return self.patiently(lambda: self._put(path, f"{self._root}/comments", marker, text))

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

    def _heads(self, number: int) -> list[str]:
        with ignoring(404):  # the number is an issue's
            pull = self.call("GET", f"{self._root}/pulls/{number}", Pull)
            return [sha for sha in (pull.head and pull.head.sha, pull.merge_commit_sha) if sha]
        return []

    def _ours(self, post: _CommentOrIssue, marker: str) -> bool:
        if not (post.user and (post.body or "").startswith(marker)):
            return False
        return post.user.login.lower() == self._login.lower()

    def _comment(self, number: int, marker: str, text: str) -> str:
        issues = f"{self._root}/issues"
        return self._put(f"{issues}/{number}/comments", f"{issues}/comments", marker, text)

    def _put(self, path: str, edit_path: str, marker: str, text: str) -> str:
        return self._write(*self._place(path, edit_path, marker), body=f"{marker}\n{text}")

    def _place(self, path: str, edit_path: str, marker: str) -> tuple[str, str]:
        """Return the method and path that update our comment, or else add one."""
        for post in self.pages(path, list[_CommentOrIssue]):
            if self._ours(post, marker):
                return "PATCH", f"{edit_path}/{post.id}"
        return "POST", path

    def _issue(self, marker: str, text: str) -> str:
        path, markers = f"{self._root}/issues", _ISSUE + marker
        posts = self.pages(path, list[_CommentOrIssue], creator=self._login, state="all")
        issues = [post for post in posts if not post.pull_request and self._ours(post, _ISSUE)]
        for post in issues:
            if self._ours(post, markers):
                return self._write("PATCH", f"{path}/{post.number}", body=f"{markers}\n{text}")
        for post in issues:
            if post.state == "open":
                return self._comment(post.number, marker, text)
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

import base64
import re

import pytest

from kbench.cli.main import invoke
from kbench.core.errors import UsageError
from kbench.jobs.demo.commit_writer import CommitWriter
from kbench.jobs.demo.history import add_comment, slow_lookup
from kbench.source.mirror import open_repository
from kbench.store.results import Store
from tests.support.mails import apply_series
from tests.support.pushing import commit, git, new_repository

SUBJECTS = ["ipv4: halve 1/2 of the naïve " + "and very " * 8 + "long path", "add b", "drop a"]


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    folder = new_repository(tmp_path_factory.mktemp("series") / "repo")
    commit(folder, "base", {"net/a.c": "one\ntwo\n", "net/c.c": "old\n"}, tag="base")
    commit(folder, f"{SUBJECTS[0]}\n\nFrom here on, faster.", {"net/a.c": "one\n2 é \n"})
    commit(folder, SUBJECTS[1], {"net/b.bin": b"\0\1\2", "net/c.c": "new\n"})
    (folder / "net/a.c").rename(folder / "net/z.c")
    commit(folder, SUBJECTS[2])
    return folder


def mails(origin, *options):
    text = git(origin, "format-patch", "--stdout", *options, "base") + "\n\n"
    return re.split(r"(?m)^(?=From [0-9a-f]{40} )", text)[1:]


@pytest.fixture
def repo(origin, tmp_path):
    return open_repository(str(origin), tmp_path / "cache")


@pytest.fixture
def apply(repo, tmp_path):
    def apply(texts):
        (tmp_path / "series.mbx").write_bytes("".join(texts).encode())
        return apply_series(repo, tmp_path / "series.mbx", "base")

    return apply


def encoded(mail):
    head, _, body = mail.partition("\n\n")
    head = re.sub(r"\nContent-Transfer-Encoding: .*", "", head)
    return f"{head}\nContent-Transfer-Encoding: base64\n\n{base64.encodebytes(body.encode()).decode()}\n"  # noqa: E501


def test_a_series_becomes_the_same_trees_and_leaves_the_repository_alone(origin, repo, apply):
    before = sorted(origin.rglob("*"))
    patches = apply(mails(origin, "--cover-letter", "--thread", "--subject-prefix=PATCH net v2"))
    assert [(patch.number, patch.total) for patch in patches] == [(1, 3), (2, 3), (3, 3)]
    assert patches[0].subject == f"[PATCH net v2 1/3] {SUBJECTS[0]}"
    assert patches[0].sender == "kbench test <test@example.invalid>"
    assert len({patch.message_id for patch in patches if patch.message_id.startswith("<")}) == 3
    assert [repo.describe(patch.commit).subject for patch in patches] == SUBJECTS
    assert repo.describe(patches[0].commit).author == patches[0].sender
    assert repo.changed_paths(patches[-1].commit, "main") == []
    assert repo.resolve(f"{patches[-1].commit}~3") == repo.resolve("base")
    assert sorted(origin.rglob("*")) == before


def test_the_repositorys_own_encoding_changes_no_commit(origin, repo, apply):
    texts = mails(origin)
    expected = apply(texts)
    git(origin, "config", "i18n.commitEncoding", "ISO-8859-1")
    try:
        assert apply(texts) == expected
    finally:
        git(origin, "config", "--unset", "i18n.commitEncoding")


FORMS = {
    "out of order": lambda texts: texts[::-1],
    "two copies": lambda texts: texts * 2,
    "crlf and a mark": lambda texts: ["\ufeff", *(text.replace("\n", "\r\n") for text in texts)],
    "base64": lambda texts: map(encoded, texts),
    "b4": lambda texts: (
        re.sub("^From .*", "From git@z Thu Jan  1 00:00:00 1970", text).replace("From h", ">From h")
        for text in texts
    ),
    "a reply with a diff": lambda texts: [*texts, texts[1].replace("Subject: ", "Subject: Re: ")],
    "unnumbered": lambda texts: (re.sub(r"PATCH \d/3", "PATCH", text) for text in texts),
    "padded numbers": lambda texts: (re.sub(r"PATCH (\d)/", r"RFC][PATCH 0\1/0", t) for t in texts),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_mails_gives_the_same_commits(origin, apply, form):
    texts = mails(origin)
    expected = [(patch.commit, patch.number, patch.total) for patch in apply(texts)]
    assert [(p.commit, p.number, p.total) for p in apply(FORMS[form](texts))] == expected


def test_a_mail_without_a_usable_date_or_name(origin, apply):
    text = re.sub("(?m)^From: .*\nDate: .*", "From: .\nDate: soon", mails(origin, "-N")[0])
    assert apply([text]) == apply([text])


def test_a_bare_diff(origin, repo, apply):
    (patch,) = apply([git(origin, "diff", "--binary", "base", "main~") + "\n"])
    assert repo.changed_paths(patch.commit, "main~") == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: [t[0], t[1].replace("-old", "-other"), t[2]], "2/3 does not apply.*net/c.c"),
        (lambda t: [*t[:2], t[2].replace("a.c", "gone.c")], "3/3 does not apply.*net/gone.c"),
        (lambda t: [t[0].replace("\n one", "\none"), *t[1:]], "1/3 .*net/a.c: corrupt patch"),
        (lambda t: [t[0], t[2]], "patch 2/3 is missing"),
        (lambda t: [*t, t[1].replace("+new", "+newer")], "patch 2/3 is there twice"),
        (lambda t: [*t, t[1].replace("2/3", "2/2")], "is not one of the series of 3"),
        (lambda t: [*t[:2], t[2].partition("diff --git")[0]], "patch 3/3 holds no diff"),
        (lambda t: ["Dear all,\n"], "no patch in it"),
        (lambda t: [], "no patch in it"),
        (lambda t: ["\0".join(t[0])], "UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(origin, apply, change, message):
    with pytest.raises(UsageError, match=message):
        apply(change(mails(origin)))


@pytest.mark.kernel
def test_the_reply_names_the_planted_patch(tmp_path, kernel_repo, cache, capsys):
    writer = CommitWriter.fork(kernel_repo, tmp_path / "mine.git")
    head = "base"
    for number in range(1, 6):
        edit = slow_lookup() if number == 3 else add_comment(number)
        head = writer.commit(head, f"ipv4: step {number}", {"net/ipv4/fib_trie.c": edit})
    mbox = tmp_path / "series.mbx"
    options = ["--cover-letter", "--thread", f"--output={mbox}"]
    git(tmp_path / "mine.git", "format-patch", *options, "base..main")

    store = [f"--results={tmp_path}/results", f"--cache={cache}", "--cache-limit-gb=50"]
    bench = [f"--repo={kernel_repo}", "--meter=model", "--route-count=20000", "--scenario=ipv4-bgp"]
    assert invoke(["ci", f"--mbox={mbox}", "--base=base", *bench, *store]) == 1

    [run] = Store(tmp_path / "results").runs()
    assert [culprit.commit for culprit in run.culprits] == [run.patches[2].commit]
    assert "--mbox series.mbx --base base" in run.command
    capsys.readouterr()
    assert invoke(["report", "--format=mail", *store]) == 0
    reply = capsys.readouterr().out
    assert "3/5" in reply and run.patches[2].message_id in reply

import json
import subprocess
from email import message_from_string, policy
from pathlib import Path

import pytest

from kbench.core.runs import Patch
from kbench.jobs.notify import Outbox
from kbench.store.results import Store
from kbench.system.settings import NotifySettings
from tests.support.mails import AUTHOR
from tests.support.records import replace
from tests.support.reports import regression
from tests.support.toy import cost


def test_watch_tells_of_each_finding_once_though_the_command_fails_at_first(cli, toy, tmp_path):
    (tmp_path / "kbench.toml").write_text('notify = "echo >>tried; cat >chat/$KBENCH_RUN"\n')
    assert cli("watch", "--once").code == 0
    toy.commit({"Documentation/notes.rst": "More\n"}, tag="v1.1")
    toy.commit(cost(130), "ipv4: $(touch obeyed)", tag="v1.2")
    done = cli("watch", "--once")
    assert done.code == 1 and "the --notify command ended with" in done.err
    assert cli("watch", "--once").code == 4
    (tmp_path / "chat").mkdir()
    for _ in range(2):
        assert cli("watch", "--once", "--notify-format=json").code == 0
    (told,) = (tmp_path / "chat").iterdir()
    run = json.loads(told.read_text())
    assert (run["id"], run["culprits"][0]["subject"]) == (told.name, "ipv4: $(touch obeyed)")
    assert (tmp_path / "tried").read_text() == "\n" * 3 and not (tmp_path / "obeyed").exists()


@pytest.fixture
def outbox(tmp_path):
    def outbox(command):
        first = Patch(commit="0" * 40, number=1, total=2, subject="[PATCH 1/2] a", sender=AUTHOR)
        run = regression()
        guilty = replace(
            first,
            commit=run.culprits[0].commit,
            number=2,
            subject="[PATCH 2/2] größer",
            message_id="<b@example.org>",
        )
        Store(tmp_path).add_run(replace(run, patches=(first, guilty)))
        box = Outbox(NotifySettings(notify=command), tmp_path)
        box.add("finding", run)
        return box

    return outbox


def test_a_command_that_never_ends_is_stopped(outbox, monkeypatch, capsys):
    monkeypatch.setattr("kbench.jobs.notify._DEADLINE_S", 0.1)
    assert not outbox("sleep 1000").end_round()
    assert "did not end" in capsys.readouterr().err


def test_git_send_email_threads_the_reply_under_the_guilty_patch(outbox, tmp_path, monkeypatch):
    programs = subprocess.check_output(["git", "--exec-path"], text=True).strip()
    if not Path(programs, "git-send-email").exists():
        pytest.skip("git send-email is not installed")
    (tmp_path / "config").write_text("[user]\nname = kbench test\nemail = ci@example.org\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    (tmp_path / "sendmail").write_text(f'#!/bin/sh\necho "$@" >{tmp_path}/to; cat >{tmp_path}/sent')
    (tmp_path / "sendmail").chmod(0o755)
    options = f"--smtp-server={tmp_path}/sendmail --cc=list@example.org"
    assert outbox(f"git send-email --confirm=never {options} /dev/stdin").end_round()
    sent = message_from_string((tmp_path / "sent").read_text(), policy=policy.default)
    assert (sent["In-Reply-To"], sent["Subject"]) == ("<b@example.org>", "Re: [PATCH 2/2] größer")
    assert {"author@example.org", "list@example.org"} < set((tmp_path / "to").read_text().split())

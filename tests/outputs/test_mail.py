from email import message_from_string, policy

import pytest

from kbench.core.runs import Patch
from kbench.outputs import mail
from tests.support.records import replace
from tests.support.reports import everything, regression, sha


def parsed(run):
    text = mail.render(run)
    return message_from_string(text, policy=policy.default), text.partition("\n\n")[2]


def test_a_regression_names_its_commit_for_people_and_for_regzbot():
    message, body = parsed(regression())
    assert message["Subject"].startswith("[REGRESSION] v3.11..v3.12: route lookup got slower by 40")
    assert f'\nFixes: {sha("plant")[:12]} ("ipv4: check twice")\n' in body
    assert body.endswith(f"\n\n#regzbot introduced: {sha('plant')[:12]}\n")
    assert max(map(len, body.splitlines())) <= 72


def test_an_unverified_suspect_gets_a_range_and_no_fixes_line():
    run = regression()
    _, body = parsed(replace(run, culprits=(replace(run.culprits[0], verified=False),)))
    assert f"#regzbot introduced: {run.base[:12]}..{run.head[:12]}" in body
    assert "Fixes:" not in body


def test_no_regression_is_not_reported_to_regzbot():
    assert "regzbot" not in mail.render(regression(verdict="unchanged", culprits=()))


def test_a_series_gets_a_reply_to_the_guilty_patch():
    patches = tuple(
        Patch(
            commit=sha("plant" if n == 3 else str(n)),
            number=n,
            total=5,
            subject=f"[PATCH {n}/5] a change",
            sender="kbench test <test@example.invalid>",
            message_id=f"<{n}@example.invalid>",
        )
        for n in range(1, 6)
    )
    message, body = parsed(regression(patches=patches))
    assert message["Subject"] == "Re: [PATCH 3/5] a change"
    assert message["In-Reply-To"] == "<3@example.invalid>"
    assert message["To"] == "test@example.invalid"
    assert "patch 3/5" in body
    assert "regzbot" not in body


def test_a_users_text_adds_no_header_and_no_order():
    message, body = parsed(everything("#regzbot invalid: =?utf-8?q?=0ABcc:_x?=\nBcc: y " * 5))
    assert "Bcc" not in message
    assert not any(line.lstrip().startswith("#") for line in body.splitlines())


@pytest.mark.parametrize(
    ("sender", "address"),
    [
        ("A <o'brien@example.org>", "o'brien@example.org"),
        ("Last, First <a@example.org> (for b@example.org)", "a@example.org"),
        ("a@example.org (A)", "a@example.org"),
        ("A <jörg.m@example.org>", None),
    ],
)
def test_a_reply_goes_to_the_sender_or_to_nobody(sender, address):
    id = "<1@example.org> (added by a relay)"
    patch = Patch(commit=sha("1"), number=1, total=1, subject="a", sender=sender, message_id=id)
    message, _ = parsed(regression(patches=(patch,)))
    assert (message["To"], message["In-Reply-To"]) == (address, "<1@example.org>")

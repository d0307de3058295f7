"""The record that a command leaves in the store."""

import secrets
import shlex
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from kbench.core.runs import Kind, Run, ScenarioResult, run_verdict
from kbench.measure.bench import Bench
from kbench.system.public import public_path

_NAMES_A_FILE = ("--mbox", "--base-config", "--head-config")


def new_run(bench: Bench, kind: Kind, arguments: Sequence[str], **fields: Any) -> Run:
    """A run, not yet stored, that `kbench KIND ARGUMENTS…` repeats.

    Given `scenarios`, `base`, `head` and `candidates`, it fills in what follows from them.
    """
    results: Sequence[ScenarioResult] = fields.get("scenarios", ())
    named = [fields.get("base"), fields.get("head"), *fields.get("candidates", ())]
    ids = [each for r in results for each in (r.base_measurement, r.head_measurement) if each]
    words = ["kbench", kind, *_public(arguments), "--meter", bench.sampler.meter.name]
    words += bench.settings.flags
    asked = [*filter(None, [fields.get("base"), fields.get("head"), *fields.get("commits", ())])]
    if bench.settings.sandbox == "auto" and not all(map(bench.trust.trusts, asked)):
        # Or whoever repeats it would build a pull request unconfined.
        base = fields.get("base")
        is_request = "--base" in arguments and base and bench.trust.trusts(base)
        words += ["--merge-base"] if is_request else ["--sandbox", "on"]
    defaults: dict[str, Any] = {
        "command": shlex.join(words),
        "verdict": run_verdict(results) if results else None,
        "breakage": next((result.breakage for result in results if result.breakage), None),
        "base_variant": bench.settings.variant,
        "head_variant": bench.settings.variant,
        "commits": {commit: bench.repo.describe(commit) for commit in named if commit},
        "builds": bench.builds,
        "logs": dict(bench.logs.kept),
        "measurement_ids": tuple(ids),
    }
    defaults["ancestry"] = {commit: bench.repo.ancestry(commit) for commit in asked}
    fields["notes"] = (*bench.settings.notes, *bench.resolver.notes, *fields.get("notes", ()))
    return Run(
        id=secrets.token_hex(6),
        created=datetime.now(UTC),
        kind=kind,
        meter=bench.sampler.meter.name,
        **(defaults | fields),
    )


def _public(arguments: Sequence[str]) -> list[str]:
    return [
        public_path(Path(word)) if flag in _NAMES_A_FILE else word
        for flag, word in zip(["", *arguments], arguments, strict=False)
    ]


def spelling(bench: Bench, commit: str) -> str:
    """A name for a commit that means the same tomorrow, for the command that repeats a run."""
    label = bench.repo.describe(commit).label
    return bench.repo.spell_tag(label) if label else commit[:12]

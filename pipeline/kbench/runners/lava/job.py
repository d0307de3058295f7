"""Writes a batch of boots as one LAVA job, so that one device runs them all."""

import hashlib
import math
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from kbench.core.machines import NATIVE
from kbench.runners import qemu
from kbench.runners.console import PANIC
from kbench.runners.runner import Boot

# LAVA's qemu device type always adds a network card and a firmware console. Neither the firmware
# nor the kernel sees an unconnected ISA card, so with that one the guest runs exactly the same
# instructions as under the qemu runner.
_CONTEXT = {
    "arch": NATIVE.lava_arch,
    "no_kvm": True,
    "model": "model=ne2k_isa",
    "netdevice": "none",
}
# LAVA sees only an end of file, whether the guest reset or QEMU was killed. The trace shows which.
_OPTIONS = ("-machine", "graphics=on", "-trace", "runstate_set")
_NEVER = r"(?!)"
_DEPLOY_S = 600
_START_S = 60


def time_limit_s(boots: Sequence[Boot]) -> int:
    return sum(_DEPLOY_S + _START_S + math.ceil(boot.deadline_s) for boot in boots)


def job_definition(boots: Sequence[Boot], device_type: str, url_of: Callable[[Path], str]) -> str:
    job = {
        "job_name": f"kbench: {', '.join(dict.fromkeys(boot.name for boot in boots))}"[:200],
        "device_type": device_type,
        "priority": "medium",
        "visibility": "personal",  # the job holds the addresses of the kernel and the routes
        "context": _CONTEXT,
        "timeouts": {"job": {"seconds": time_limit_s(boots)}, "action": {"seconds": _DEPLOY_S}},
        "actions": [
            action
            for number, boot in enumerate(boots, 1)
            for action in _actions(boot, f"boot-{number}", url_of)
        ],
    }
    return yaml.safe_dump(job, sort_keys=False, width=math.inf)


def _actions(boot: Boot, namespace: str, url_of: Callable[[Path], str]) -> list[dict[str, Any]]:
    def image(path: Path, *arguments: str) -> dict[str, str]:
        with path.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
        return {"url": url_of(path), "sha256sum": checksum, "image_arg": shlex.join(arguments)}

    def action(kind: str, seconds: float, **parameters: object) -> dict[str, Any]:
        timeout = {"seconds": math.ceil(seconds)}
        return {kind: {"namespace": namespace, "timeout": timeout, **parameters}}

    cpus = 1 if boot.timed else boot.cpus  # LAVA cannot pin a vCPU
    machine = qemu.machine_options(timed=boot.timed, cpus=cpus, slowed=boot.slowed)
    machine += [*_OPTIONS, "-m", str(boot.memory_mb)]
    append = qemu.guest_command_line(boot)
    images = {"kernel": image(boot.kernel, *machine, "-kernel", "{kernel}", "-append", append)}
    if boot.initramfs:
        images["initramfs"] = image(boot.initramfs, "-initrd", "{initramfs}")
    if boot.plugin:
        option = qemu.plugin_option(replace(boot.plugin, library=Path("{plugin}")))
        images["plugin"] = image(boot.plugin.library, "-plugin", option)
    monitor = {
        "name": f"kbench-{namespace}",
        "start": "^",
        "end": rf"(?:{boot.end_pattern or _NEVER}|{PANIC.pattern.decode()})[^\n]*\n",
        "pattern": boot.figure_pattern or _NEVER,
    }
    return [
        action("deploy", _DEPLOY_S, to="tmpfs", images=images),
        action("boot", _START_S, method="qemu", media="tmpfs"),
        action("test", boot.deadline_s, monitors=[monitor]),
    ]

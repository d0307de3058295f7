"""False alarms of a measured meter: a kernel against a twin with another version string.

Then a planted slowdown, which must be found. Run it on an idle host.
"""

import dataclasses
import sys
from collections import Counter

from planted import TRIE, parser, workshop

from kbench.core.runs import ScenarioResult
from kbench.jobs.demo.history import slow_lookup
from kbench.measure.bench import Bench
from kbench.measure.targets import Target


def rename(text: str) -> str:
    return text.replace('"Linux version "', '"Linux twinned "')


def main() -> int:
    options = parser(__doc__)
    options.add_argument("--meter", choices=["uml", "kvm"], default="uml")
    options.add_argument("--runs", type=int, default=20, help="0 only builds")
    options.add_argument("--route-count", type=int)
    options.add_argument("--spin", type=int, default=60, help="rounds of the planted loop")
    arguments = options.parse_args()
    with workshop(arguments) as (writer, settings):
        bench = Bench(
            dataclasses.replace(settings, meter=arguments.meter, route_count=arguments.route_count)
        )
        base = bench.resolver.target("base")
        twin = Target(writer.commit("base", "Twin", {"init/version-timestamp.c": rename}))
        slow = Target(writer.commit("base", "Spin", {TRIE: slow_lookup(arguments.spin)}))
        assert len({bench.kernels.get(each).info.digest for each in (base, twin, slow)}) == 3
        if not arguments.runs:
            return 0

        def judge(name: str, head: Target) -> ScenarioResult:
            (r,) = bench.comparer.compare(base, head, settings.scenarios[:1], explain=False)
            print(f"{name}: {r.verdict} after {r.pairs} pairs, {r.base_ns} ns, {r.delta_ns:+} ns")
            sys.stdout.flush()
            return r

        plant = judge("plant", slow)
        verdicts = Counter(judge("twin", twin).verdict for _ in range(arguments.runs))
    print(dict(verdicts))
    quiet = not verdicts["regression"] and verdicts["unchanged"] >= 0.85 * arguments.runs
    return int(not quiet or plant.verdict != "regression")


if __name__ == "__main__":
    sys.exit(main())

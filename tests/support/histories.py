"""Real git histories of a toy kernel, and a stand-in tester that reads a figure off their files.

In a file that the toy build reads, a line `cost N` adds N nanoseconds, `error` fails the build,
`panic` fails the boot, and `wrong` gives wrong answers. `cost N SCENARIO` counts in one scenario,
`cost N with WORD` only in a tree that has the line WORD, and `cost N unless WORD` in any other.
`cost N by layout` counts only until the conditions are varied. `needs WORD` fails the build of a
tree that lacks the line WORD. `wrong` may have an `unless WORD` too.
"""

import os
import random
import subprocess
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

from msgspec.structs import asdict, replace

from kbench import catalog
from kbench.bisection.tester import BuildFacts
from kbench.build.inputs import Inputs
from kbench.catalog.judged import judged_metrics
from kbench.compare.rule import judge_metric
from kbench.core.errors import BootError, BuildError
from kbench.core.figures import figure_of, read_figures
from kbench.core.metrics import TIME
from kbench.core.records import Commit, FunctionCost, Host, Reading, Round, Workload
from kbench.measure.comparison import Comparer
from kbench.measure.readings import ScenarioReading
from kbench.measure.targets import Target
from kbench.measure.variations import Varied
from kbench.source.mirror import open_repository
from kbench.system.files import digest
from kbench.system.settings import Settings

TRIE, ROUTE, OTHER, UNREAD = "net/ipv4/fib_trie.c", "net/ipv4/route.c", "mm/slab.c", "fs/xfs/x.c"
FUNCTIONS = {TRIE: "fib_table_lookup", ROUTE: "ip_route_output_key", OTHER: "kmalloc"}


class History:
    """Commits are named by their subjects. `write` makes the repository, by git fast-import."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.ids: dict[str, str] = {}
        self.tip = ""
        self._trees: dict[str, dict[str, str]] = {}
        self._parents: dict[str, list[str]] = {}
        self._messages: dict[str, str] = {}
        files = {file: f"int {name}(void)\n{{\n}}\n" for file, name in FUNCTIONS.items()}
        self.add("root", [], files | {"Makefile": "all:\n", "net/Kconfig": "config NET\n"})

    def add(self, name, parents, tree, message=None):
        assert name not in self._trees
        self._messages[name] = message or name
        self._trees[name], self._parents[name], self.tip = tree, parents, name
        return self

    def commit(self, name, line="", path=None, *, drop=None):
        """Add `line` to `path`, or to a file of its own. `drop` removes another commit's file."""
        tree = dict(self._trees[self.tip])
        if drop:
            del tree[f"net/{drop}.c"]
        elif path in FUNCTIONS:
            tree[path] = tree[path].replace("}\n", f"\t{line or name}\n}}\n")
        else:
            path = path or f"net/{name}.c"
            tree[path] = tree.get(path, "") + f"{line or name}\n"
        return self.add(name, [self.tip], tree)

    def edit(self, name, files, message=None):
        """Give these files these texts."""
        return self.add(name, [self.tip], self._trees[self.tip] | files, message)

    def fill(self, prefix, count, path=None):
        for number in range(count):
            self.commit(f"{prefix}{number}", path=path)
        return self

    def at(self, name):
        self.tip = name
        return self

    def merge(self, name, *others, line=None, drop=None):
        tree = dict(self._trees[self.tip])
        for other in others:
            base = self._trees[max(self.ancestors(self.tip) & self.ancestors(other), key=self._age)]
            theirs = self._trees[other]
            tree |= {path: text for path, text in theirs.items() if base.get(path) != text}
            tree = {path: text for path, text in tree.items() if path in theirs or path not in base}
        if line:
            tree[f"net/{name}.c"] = f"{line}\n"
        if drop:
            del tree[f"net/{drop}.c"]
        return self.add(name, [self.tip, *others], tree)

    def _age(self, name):
        return list(self._trees).index(name)

    def ancestors(self, name):
        found, pending = set(), [name]
        while pending:
            if (each := pending.pop()) not in found:
                found.add(each)
                pending += self._parents[each]
        return found

    def write(self):
        marks = {name: number + 1 for number, name in enumerate(self._trees)}
        stream = []
        for name, tree in self._trees.items():
            parents = self._parents[name]
            before = self._trees[parents[0]] if parents else {}
            stream += [
                f"commit refs/heads/{name}\nmark :{marks[name]}\n",
                f"committer kbench test <test@example.invalid> {marks[name]} +0000\n",
                f"data {len(self._messages[name])}\n{self._messages[name]}\n",
                *(f"{'merge' if n else 'from'} :{marks[p]}\n" for n, p in enumerate(parents)),
                *(f"D {path}\n" for path in before if path not in tree),
                *(
                    f"M 100644 inline {path}\ndata {len(text)}\n{text}\n"
                    for path, text in tree.items()
                    if before.get(path) != text
                ),
            ]
        self.path.mkdir(parents=True)
        self.git("init", "--quiet", "--initial-branch=root")
        self.git("fast-import", "--quiet", data="".join(stream))
        rows = self.git("for-each-ref", "--format=%(refname:short) %(objectname)").splitlines()
        self.ids = dict(map(str.split, rows))
        return self

    def git(self, *args, data=None):
        env = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
        done = subprocess.run(
            ["git", "-C", self.path, *args], input=data, env=env, capture_output=True, text=True
        )
        assert done.returncode in (0, 2), done.stdout + done.stderr  # 2: only skipped commits left
        return done.stdout

    def names(self, commits):
        by_id = {commit: name for name, commit in self.ids.items()}
        return [by_id[commit] for commit in commits]


class ToyTester:
    """Like the bench, it builds once for equal inputs, and remembers builds across processes."""

    def __init__(self, repo_path, cache, *, noise=0.0, seed=0, scenarios=1, **settings):
        self.repo = open_repository(str(repo_path), cache)
        self.settings = Settings(
            cache=cache,
            scenarios=catalog.listing().choose()[:scenarios],
            second_meter="none",
            **settings,
        )
        self.deterministic = not noise
        self.site = ""
        self.boots = Counter()
        self.objects = 1  # that an edit recompiles
        self.short_boots = []  # the commits that were asked for
        self.misleading = False  # whether short boots are random
        self._modelled = set()  # the bench keeps such readings
        self._noise = noise
        self._random = random.Random(seed)
        self._lines = {}
        self._log = cache / "builds"
        self._log.touch()

    @property
    def builds(self):
        return len(self._log.read_text().split())

    def know(self, history):
        """Save the calls of git that only look up a commit of this history, or that repeat."""
        described = {}
        for name, commit in history.ids.items():
            files = sorted(history._trees[name].items())
            read = [(path, text) for path, text in files if not path.startswith("fs/")]
            self._lines[commit] = [
                (p, row.strip()) for p, text in read for row in text.splitlines()
            ]
            described[commit] = Commit(commit=commit, subject=history._messages[name])
        self.repo.describe = described.__getitem__
        run, answers = self.repo.try_git, {}

        def try_git(*args, data=b"", env=None):
            key = args, data, repr(env)
            if key not in answers or "GIT_INDEX_FILE" in (env or {}):
                answers[key] = run(*args, data=data, env=env)
            return answers[key]

        trees = {commit: history._trees[name] for name, commit in history.ids.items()}
        ask_git = self.repo.changed_paths

        def changed_paths(one, other):
            if one in trees and other in trees:
                return sorted({path for path, _ in trees[one].items() ^ trees[other].items()})
            return ask_git(one, other)

        self.repo.try_git, self.repo.changed_paths = try_git, changed_paths
        return self

    def lines(self, commit):
        """The path and text of every line that the build reads."""
        if commit not in self._lines:
            rows = self.repo.git("grep", "-h", "--heading", "-H", "", commit, "--", ":!fs")
            path, self._lines[commit] = "", []
            for row in rows.split("\n"):
                if row.startswith(commit):
                    path = row.partition(":")[2]
                else:
                    self._lines[commit].append((path, row.strip()))
        return self._lines[commit]

    def identity(self, commit):
        kernel = digest(repr(self.lines(commit)))
        if kernel not in self._log.read_text():
            self.building()
            with self._log.open("a") as log:
                log.write(f"{kernel}\n")
        if not self._compiles(commit):
            raise BuildError("it does not compile\nmake: *** Error 1")
        return kernel

    def building(self):
        """For tests that make something happen during a build."""

    def build(self, commit):
        read = dict.fromkeys((path for path, _ in self.lines(commit)), self.objects)
        return BuildFacts(Inputs(read, frozenset(), ()))

    def _has(self, commit, word):
        return any(line == word for _, line in self.lines(commit))

    def _compiles(self, commit):
        rows = {line for _, line in self.lines(commit)}
        needed = {row.removeprefix("needs ") for row in rows if row.startswith("needs ")}
        return "error" not in rows and needed <= rows

    def costs(self, commit, scenario, align=False, varied=False):
        costs = Counter({"fib_table_lookup": 300.0})
        for path, line in self.lines(commit):
            match line.split():
                case ["cost", ns] | ["cost", ns, scenario.name]:
                    pass
                case ["cost", ns, "with", word] if self._has(commit, word):
                    pass
                case ["cost", ns, "unless", word] if not self._has(commit, word):
                    pass
                case ["cost", ns, "unaligned"] if not align:
                    pass
                case ["cost", ns, "by", "layout"] if not varied:
                    pass
                case _:
                    continue
            costs[FUNCTIONS.get(path, "fib_table_lookup")] += float(ns)
        return costs

    def read(self, commit, scenario, align=False):
        boot = self.identity(commit), scenario, align
        self.boots[scenario.name] += not (self.deterministic and boot in self._modelled)
        self._modelled.add(boot)
        if self._has(commit, "panic"):
            raise BootError("the guest panicked")
        rows = {line for _, line in self.lines(commit)}
        is_wrong = any(
            row.split()[0] == "wrong" and row.partition(" unless ")[2] not in rows - {""}
            for row in rows - {""}
        )
        status = "broken" if is_wrong else "ok"
        ns = self.costs(commit, scenario, align).total() + self._random.gauss(0, self._noise)
        return Reading(status=status, rounds=(Round(median_ns=ns, sample_mad_ns=0),))

    def boot(self, commit, scenario):
        return self.read(commit, scenario)

    def short_boot(self, commit, scenario, routes):
        """Its kernels are not counted as builds. The first two are the ends."""
        self.short_boots.append(commit)
        if not self._compiles(commit):
            raise BuildError("it does not compile")
        ns = self.costs(commit, scenario).total()
        if self.misleading and len(self.short_boots) > 2:
            end = random.Random(commit).choice(self.short_boots[:2])
            ns = self.costs(end, scenario).total()
        return Reading(status="ok", rounds=(Round(median_ns=ns, sample_mad_ns=0),))

    def profile(self, commit, scenario):
        return _functions(self.costs(commit, scenario))

    def read_pairs(self, base, head, scenario, count, align=False):
        return [
            tuple(self.read(side, scenario, align) for side in (base, head)) for _ in range(count)
        ]

    def compare(self, base, head, scenarios, *, align=False, explain=False):
        sides = Target(base, align=align), Target(head, align=align)
        measurer = _ToyMeasurer(self, self.deterministic)
        comparer = Comparer(self.repo, self.settings, measurer, lambda: _ToyMeasurer(self, True))
        return comparer.compare(*sides, scenarios, explain=explain)

    def vary(self, base, head, scenario, variation):
        self.boots["varied"] += 2
        costs = (self.costs(side, scenario, varied=True).total() for side in (base, head))
        old, new = (figure_of([ns]) for ns in costs)
        time = judged_metrics(self.settings)[0]
        return Varied("a variation", (judge_metric(self.settings.rule, time, old, new),))


class _ToyMeasurer:
    """The measurer and its steps, as far as a comparison asks for it."""

    def __init__(self, tester, deterministic):
        self.deterministic = deterministic
        self.sampler = self.recorder = self.kernels = self.resolver = self
        self.settings = tester.settings
        self._tester = tester

    def name(self, target):
        return target.commit[:12]

    def get(self, target):
        kernel = self._tester.identity(target.commit), target.align
        return SimpleNamespace(info=SimpleNamespace(digest=kernel), image=kernel)

    def inputs(self, target):
        return self._tester.build(target.commit).inputs

    def append(self, target):
        return ""

    def measure(self, target, scenarios, upcoming=None):
        return [self.record(target, self._boot(target, each)) for each in scenarios]

    def groups(self, scenarios):
        return [scenarios]

    def boot(self, targets, scenarios):
        return [{each.name: self._boot(side, each) for each in scenarios} for side in targets]

    def boot_pairs(self, base, head, scenarios, pairs):
        return [self.boot((base, head), scenarios) for _ in range(pairs)]

    def _boot(self, target, scenario):
        reading = self._tester.read(target.commit, scenario, target.align)
        if self.deterministic:
            reading = replace(reading, functions=self._tester.profile(target.commit, scenario))
        workload = Workload(scenario=scenario, source="synthetic", routes=0, digest="")
        return ScenarioReading(reading, workload, Host(id="", cpu="", runner=""))

    def record(self, target, boot):
        time = read_figures(boot.reading)[TIME]
        return SimpleNamespace(
            **asdict(boot.reading),
            id="",
            deterministic=False,
            variant="",
            append="",
            kernel=SimpleNamespace(requested_config="", release="6.1.0"),
            scenario=boot.workload.scenario.name,
            workload=boot.workload,
            median_ns=time.median,
            mad_ns=time.mad,
        )


def _functions(costs):
    return tuple(
        FunctionCost(name=name, instructions=ns, misses=0, modelled_ns=ns)
        for name, ns in costs.items()
        if ns
    )

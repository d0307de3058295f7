// The verdict on two stored results, as compare/stored.py gives it. site/picker.py makes them.
"use strict";

const PRECEDENCE = ["broken", "regression", "inconclusive", "improvement", "unchanged", "untested", "unavailable"];

function overall(verdicts) {
  return PRECEDENCE.find((each) => verdicts.includes(each)) ?? "unavailable";
}

function direction(delta, threshold, better = "lower") {
  if (Number((Math.abs(delta) - threshold).toFixed(6)) <= 0) return "unchanged";
  return delta > 0 === (better === "lower") ? "regression" : "improvement";
}

function judgeMetric({ name, better }, [base, asBase, , ofBase = 0], [head, , asHead, ofHead = 0]) {
  const [delta, threshold] = [head - base, Math.max(asBase, asHead)];
  const moved = direction(delta, threshold, better);
  const byChance = moved !== "unchanged" && Math.abs(delta) <= Math.max(ofBase, ofHead);
  return { name, base, head, delta, threshold, verdict: byChance ? "inconclusive" : moved };
}

// Growth has changed only if the time that the larger table adds has, the same way.
function keepRealGrowth(judged) {
  const [time, growth] = ["time", "growth"].map((name) => judged.find((m) => m.name === name));
  if (!time || !growth) return;
  const added = (side) => time[side] * (1 - 1 / Math.max(growth[side], 1));
  if (direction(added("head") - added("base"), time.threshold) !== growth.verdict) {
    growth.verdict = "unchanged";
  }
}

// As in core/warnings.py: a warning is not new if only its line has moved.
function newWarnings(base = [], head = []) {
  const parts = (warning) => warning.match(/^((?:UBSAN: )?[\w+./-]+\.[chS]):\d+(?: in (\w+))?(?:: (.*))?$/);
  const hasMoved = (old, now) =>
    old && now && old[1] === now[1] && [2, 3].every((n) => !old[n] || !now[n] || old[n] === now[n]);
  const free = base.filter((each) => !head.includes(each)).sort();
  return [...head].sort().filter((warning) => {
    if (base.includes(warning)) return false;
    const match = free.findIndex((each) => hasMoved(parts(each), parts(warning)));
    if (match >= 0) free.splice(match, 1);
    return match < 0;
  });
}

// A kernel may lack a feature only if it is older than the other, or if both lack it.
function hasLost(side, other) {
  return side.status === "unavailable" && other.status !== side.status && side.age >= other.age;
}

function withoutFigures(base, head) {
  const excused = (side, other) => side.status !== "broken" && !side.unexcused && !hasLost(side, other);
  const missing = excused(base, head) && excused(head, base) ? [] : ["time"];
  const none = (note) => ({ verdict: "unavailable", note, metrics: [], missing });
  const [before, after] = [base.detail ?? "", head.detail ?? ""];
  if (head.scripted && base.status === "broken" && head.status === "broken") {
    return none(`it fails on the base too: ${before}`);
  }
  if (head.status === "broken") return { ...none(after), verdict: "broken", missing: [] };
  if (base.status === "broken") return none(`the base gives wrong answers: ${before}`);
  if (head.status) return none(`in the head: ${after}`);
  return base.status ? none(`in the base: ${before}`) : null;
}

function withMetrics(result, metrics) {
  const verdicts = metrics.map((each) => each.verdict);
  if (result.missing.length && metrics.length) verdicts.push("inconclusive");
  return { ...result, metrics, verdict: result.breakage ? result.verdict : overall(verdicts) };
}

// Takes back the verdicts of the metrics, or of some. Their figures stay.
function inDoubt(result, note, which = () => true) {
  const metrics = result.metrics.map((m) => (which(m) ? { ...m, verdict: "inconclusive" } : m));
  return withMetrics({ ...result, note: result.breakage ? result.note : note }, metrics);
}

// As compare/scenario.py. `known` has the warnings that are not new.
function judgeScenario(metrics, base, head, known) {
  const special = withoutFigures(base, head);
  if (special) return special;
  const wanted = metrics.filter(({ name }) => !head.judged || head.judged.includes(name));
  const sides = ({ name }) => [base, head].map((side) => side.figures[name]).filter(Array.isArray);
  const judged = wanted.filter((m) => sides(m).length === 2).map((m) => judgeMetric(m, ...sides(m)));
  keepRealGrowth(judged);
  const isRequired = ({ name }) => name === "time" || (head.judged && !name.startsWith("shared-"));
  const missing = wanted
    .filter((m) => sides(m).length === 1 || (!sides(m).length && (isRequired(m) || !judged.length)))
    .map(({ name }) => name);
  const warnings = newWarnings([...new Set(known)], head.warnings);
  if (warnings.length) {
    const note = `the kernel warns: ${warnings.join(", ")}`;
    return { verdict: "broken", note, metrics: judged, missing, breakage: true };
  }
  const note = missing.length ? `a side has no figure for ${missing.join(", ")}` : "";
  return withMetrics({ note, missing }, judged);
}

// A stored warning may come from any scenario that shared its boot.
function withSharedWarnings(metrics, base, head, before, after) {
  const known = [...(base.warnings ?? []), ...Object.values(before).flat()];
  const unshared = Object.keys(after).flatMap((name) => (Object.hasOwn(before, name) ? [] : after[name]));
  const result = judgeScenario(metrics, base, head, known);
  const lenient = judgeScenario(metrics, base, head, [...known, ...unshared]);
  if (!result.breakage || lenient.breakage) return result;
  const note = `${result.note}, perhaps in a scenario that the base has not run`;
  return inDoubt(lenient, note, (metric) => metric.verdict !== "regression");
}

// `base` and `head` are kernels, and `old` and `now` their results of one series.
function judgeStored(store, base, head, old, now) {
  const stands = store.series[now.series].meter === "model";
  const failsOnBoth = old.status === "broken" && now.status === "broken";
  if (stands && (old.intermittent || now.intermittent) && !failsOnBoth) {
    return { verdict: "inconclusive", note: "it fails with only some seeds", metrics: [], missing: [] };
  }
  const result = withSharedWarnings(store.metrics, old, now, base.boots[old.boot], head.boots[now.boot]);
  if (now.doubtful && result.verdict !== "unavailable") {
    const note = "the kbench that stored these could take one commit's kernel for another's";
    return { ...inDoubt({ ...result, breakage: false }, note), verdict: "inconclusive" };
  }
  if (now.intermittent && result.verdict === "broken") {
    return now.earlier?.[base.commit] ?? { ...result, verdict: "inconclusive" };
  }
  if (!result.metrics.length) return result;
  // Timings of different days differ by more than their MADs say, whichever way they point.
  return now.earlier?.[base.commit] ?? (stands ? result : inDoubt(result, "the two were not booted in turn"));
}

// Such a scenario keeps the comparison from passing.
function isLost(result) {
  return result.breakage || (result.missing.length > 0 && !result.metrics.length);
}

// As `stored_coverage`: whether the change alters code, and none of that is known to have run.
function lacksEvidence(store, base, head, results) {
  const numbers = results.filter((each) => each.metrics.length).map((each) => store.series.indexOf(each.series));
  const within = (some, all) => some.every((each) => all.includes(each));
  const earlier = head.coverage.find(
    (run) =>
      run.base === base.commit &&
      run.series.some((each) => numbers.includes(each)) &&
      (run.ran ? run.whole && within(run.series, numbers) : !run.alters || within(numbers, run.series)),
  );
  if (earlier) return earlier.alters && !earlier.ran;
  const pairs = numbers.map((number) => [base, head].map((side) => side.results.find((r) => r.series === number)));
  if (pairs.every(([old, now]) => old.digest && old.digest === now.digest)) return false;
  return !pairs.some((pair) => {
    const [old, now] = pair.map((each) => store.code[each.code]);
    const versions = new Map(old.map((each) => [store.functions[each], each]));
    return now.some((each) => (versions.get(store.functions[each]) ?? each) !== each);
  });
}

function verdictOf(store, results, untested) {
  const verdict = overall(results.map((each) => each.verdict));
  if (verdict === "broken" || verdict === "regression") return verdict;
  if (results.some(isLost)) return "unavailable";
  // A gain in a count, such as memory, shows that a change ran. One in time may be layout.
  const isCount = (metric) => !store.metrics.find(({ name }) => name === metric.name).modelled;
  const gained = results.some(({ metrics }) => metrics.some((m) => m.verdict === "improvement" && isCount(m)));
  return untested && !gained && ["unchanged", "improvement"].includes(verdict) ? "untested" : verdict;
}

// Why a scenario that two kernels have in no common series cannot be compared.
function refusal(store, scenario, sides) {
  const [before, after] = sides.map((all) => all.filter((series) => series.scenario === scenario));
  if (!before.length || !after.length) return `only the ${before.length ? "base" : "head"} has it`;
  const differences = (old, now) =>
    store.traits.flatMap((trait, index) => {
      const values = [old, now].map(({ traits }) => traits[index] || "none");
      return values[0] === values[1] ? [] : [`the ${trait} differs (${values.join(" against ")})`];
    });
  const pairs = before.flatMap((old) => after.map((now) => differences(old, now)));
  return pairs.sort((a, b) => a.length - b.length)[0].join("; ") || "the two share it only under another meter or variant";
}

// Those that give the verdict, as `compare --stored` takes them: of one variant and meter, and for
// each scenario the newest of the series that best fit the default options.
function deciding(results) {
  const prefer = (all, trait, usual) => {
    const values = all.map(({ series }) => series[trait]);
    return all.filter(({ series }) => series[trait] === (values.includes(usual) ? usual : values.at(-1)));
  };
  const ofVariant = prefer(results, "variant", "default");
  const fresh = ofVariant.filter((each) => !each.stale);
  const alike = prefer(fresh.length ? fresh : ofVariant, "meter", "model");
  const best = alike.toSorted((a, b) => a.series.fit - b.series.fit || a.made - b.made);
  return new Set(new Map(best.map((each) => [each.series.scenario, each])).values());
}

// Only results of one series are ever set side by side.
function judgeKernels(store, base, head) {
  const before = new Map(base.results.map((each) => [each.series, each]));
  const all = head.results
    .filter((each) => before.has(each.series))
    .map((now) => {
      const old = before.get(now.series);
      const untrusted = Boolean(now.untrusted || old.untrusted);
      const { made, stale } = now;
      return { series: store.series[now.series], untrusted, made, stale, ...judgeStored(store, base, head, old, now) };
    });
  const chosen = deciding(all);
  all.sort((a, b) => store.series.indexOf(a.series) - store.series.indexOf(b.series));

  const sides = [base, head].map((side) => side.results.map((each) => store.series[each.series]));
  const [results, others] = [true, false].map((is) => all.filter((each) => chosen.has(each) === is));
  const compared = new Set(results.map(({ series }) => series.scenario));
  // What the base was measured in is asked of the head too.
  const asked = base.results.filter((each) => !each.stale).map((each) => store.series[each.series]);
  const isAsked = (scenario) =>
    asked.some((each) => each.scenario === scenario && each.variant === results[0]?.series.variant);
  const refused = [...new Map(sides.flat().map((series) => [series.scenario, series])).values()]
    .filter(({ scenario }) => !compared.has(scenario))
    .map((series) => ({ series, why: refusal(store, series.scenario, sides) }));
  const absent = refused
    .filter(({ series }) => isAsked(series.scenario))
    .map(({ series, why }) => ({ series, verdict: "unavailable", why, metrics: [], missing: ["time"] }));
  return { results: [...results, ...absent], others, refused, untested: lacksEvidence(store, base, head, results) };
}

// The columns of the table of cases, and how its rows are filtered, sorted and grouped.

const scoreBadge = (value) => badge(typeof value === "number" ? String(Number(value.toPrecision(4))) : String(value), { true: "good", false: "bad" }[value] ?? "");
const clipped = (value, classes = "") => value != null && h(`span.text.clipped.${classes}`, { dir: "auto", title: String(value) }, String(value));

// Each has a `key` for the address, a `label`, a row's `value`, its `cell` if that is more than the value,
// and any `more` text in that cell.
function caseColumns(run, rows) {
  const own = (key, more) => ({ key, label: key, value: (row) => row[key], ...more });
  const names = (part) => {
    const found = new Set();
    for (const row of rows) for (const name in row[part]) found.add(name);
    return [...found];
  };
  const entry = (table, name) => (Object.hasOwn(table, name) ? table[name] : null);
  const score = (name) => ({
    key: `score:${name}`,
    label: name,
    value: (row) => entry(row.scores, name)?.[0],
    more: (row) => entry(row.scores, name)?.[1],
    cell: (row) => entry(row.scores, name) && [scoreBadge(row.scores[name][0]), row.scores[name][1] && clipped(row.scores[name][1], "reason")],
  });
  const opener = (row) => h("a.open", { id: `case-${row.episode}`, href: episodeLink(run, row.episode) }, said(row.id));
  const columns = [
    own("id", { cell: opener }),
    own("episode"),
    own("outcome", { value: (row) => spaced(row.outcome), cell: (row) => outcomeBadge(row.outcome) }),
    own("input", { isWide: true }),
    own("expected", { isWide: true }),
    own("given", { isWide: true }),
    own("cause", { isWide: true, value: (row) => row.cause ?? (row.outcome === "error" ? row.detail : null), more: (row) => row.outcome !== "solved" && row.detail, cell: (row) => [row.cause && h("b", {}, said(row.cause)), row.outcome !== "solved" && clipped(row.detail, "reason")] }),
    ...names("scores").map((name) => ({ ...score(name), isWide: rows.some((row) => entry(row.scores, name)?.[1]) })),
    own("steps"),
    own("seconds", { cell: (row) => duration(row.seconds) }),
    own("tokens", { cell: (row) => (row.tokens == null ? "–" : whole(row.tokens)) }),
    own("cost", { cell: (row) => (row.cost == null ? "–" : dollars(row.cost)) }),
    ...names("cells").map((name) => ({ key: `column:${name}`, label: name, value: (row) => entry(row.cells, name), isWide: rows.some((row) => entry(row.cells, name)?.length > 24) })),
  ];
  const isUsed = (column) => rows.some((row) => !isBlank(column.value(row)));
  const used = columns.filter(isUsed);
  const isTaken = (column) => used.find((one) => one.label === column.label) !== column;
  return used.map((one) => (isTaken(one) ? { ...one, label: `${one.label} (${one.key.split(":")[0]})` } : one));
}

const isBlank = (value) => value == null || value === "";
const asNumber = (value) => (isBlank(value) || typeof value === "boolean" ? NaN : typeof value === "string" ? Number(value.replace(/^[$€£]|,(?=\d{3}\b)|%$/g, "") || NaN) : value);
const searchText = (row) =>
  [row.id, row.input, row.expected, row.given, spaced(row.outcome), row.cause, row.detail, ...Object.values(row.scores).map(([, reason]) => reason), ...Object.values(row.cells)].join("\n").toLowerCase();

// A filter is a text to contain, =text, !=text, a comparison such as >=3, or a range such as 10..19.
function matcher(filter) {
  const text = (value) => String(value ?? "");
  if (filter.startsWith("=")) return (value) => text(value).trim() === filter.slice(1).trim();
  if (filter.startsWith("!=")) return (value) => text(value).trim() !== filter.slice(2).trim();
  const [, sign, limit] = /^([<>]=?)\s*\$?(-?[\d.]+)$/.exec(filter) ?? [];
  if (sign) return (value) => (sign[0] === "<" ? asNumber(value) < limit : asNumber(value) > limit) || (sign[1] && asNumber(value) === Number(limit));
  const [, low, high] = /^(-?\d+(?:\.\d+)?)\.\.(-?\d+(?:\.\d+)?)$/.exec(filter) ?? [];
  if (low) return (value) => asNumber(value) >= low && asNumber(value) <= high;
  return (value, more) => `${text(value)}\n${more || ""}`.toLowerCase().includes(filter.toLowerCase());
}

const inNaturalOrder = new Intl.Collator("en", { numeric: true }).compare;

// Blanks come last either way. A case stands where its first row does, with its repeats.
function sortedCases(rows, column, sign) {
  const order = (a, b) => (Number.isNaN(asNumber(a) - asNumber(b)) ? inNaturalOrder(String(a), String(b)) : asNumber(a) - asNumber(b));
  const compare = ([a], [b]) => isBlank(a) - isBlank(b) || (isBlank(a) ? 0 : sign * order(a, b));
  const sorted = column ? rows.map((row) => [column.value(row), row]).sort(compare).map(([, row]) => row) : rows;
  return [...grouped(sorted, (row) => row.instance).values()];
}

function grouped(rows, keyOf) {
  const groups = new Map();
  for (const row of rows) {
    const key = keyOf(row);
    groups.get(key)?.push(row) ?? groups.set(key, [row]);
  }
  return groups;
}

function groupFigures(rows) {
  const count = (...outcomes) => rows.filter((row) => outcomes.includes(row.outcome)).length;
  const [solved, judged] = [count("solved"), rows.length - count("error", "unfinished", "unjudged")];
  // Each instance counts once, as in the report.
  const instances = [...grouped(rows.filter((row) => !["error", "unfinished", "unjudged"].includes(row.outcome)), (row) => row.instance).values()];
  const shares = instances.map((repeats) => repeats.filter((row) => row.outcome === "solved").length / repeats.length);
  return { episodes: rows.length, solved, judged, success: judged ? shares.reduce((sum, share) => sum + share) / shares.length : null, unscored: count("error", "unfinished"), unjudged: count("unjudged") };
}

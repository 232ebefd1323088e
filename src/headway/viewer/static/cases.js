// A run's table of cases. All of its rows are loaded, a page at a time, and its state is in the address.

const CASES_A_PAGE = 20;
const MOST_CASES = 200_000;
// By run: the table as it was left, for the way back from an episode.
const tableAddresses = new Map();

function caseTable(view, run) {
  const { query } = view;
  let [rows, columns, isLoading, loads] = [[], [], true, 0];
  let onFirstPage;
  const firstPage = new Promise((resolve) => (onFirstPage = resolve));
  const [status, chips, body] = [h("span.dim", { role: "status" }), h("div.chips"), h("div")];
  const change = (values) => (view.remember({ page: 0, ...values }), draw());
  const filters = () => [...query].filter(([name]) => name.startsWith("f.")).map(([name, filter]) => [name.slice(2), filter]);
  const columnOf = (key) => columns.find((one) => one.key === key);

  const search = h("input", { type: "search", id: "search", dir: "auto", placeholder: "Search  ( / )", "aria-label": "Search the cases", value: query.get("search"), oninput: () => change({ search: search.value }) });
  const groupBy = h("select", { id: "group", "aria-label": "Group by", onchange: () => change({ group: groupBy.value }) });
  const filterBy = h("select", { id: "filter-column", "aria-label": "Column to filter", onchange: () => (filterText.value = query.get(`f.${filterBy.value}`) ?? "") });
  const filterText = h("input", { type: "search", id: "filter-text", dir: "auto", placeholder: "text, =text, !=text, >3, 1..9", "aria-label": "Filter", oninput: () => change({ [`f.${filterBy.value}`]: filterText.value }) });

  function setColumns() {
    const before = columns.map((one) => one.key).join();
    columns = caseColumns(run, rows);
    if (before === columns.map((one) => one.key).join()) return;
    const options = (prefix) => columns.map(({ key, label }) => h("option", { value: key }, `${prefix} ${label}`));
    const filtered = filterBy.value || filters()[0]?.[0] || "outcome";
    fill(groupBy, h("option", { value: "" }, "No groups"), options("Group by")).value = query.get("group") ?? "";
    fill(filterBy, options("Filter")).value = filtered;
    filterText.value = query.get(`f.${filtered}`) ?? "";
  }

  function matching() {
    const words = (query.get("search") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
    const tests = filters().map(([key, filter]) => [columnOf(key), matcher(filter)]);
    return rows.filter((row) => tests.every(([column, test]) => test(column?.value(row), column?.more?.(row))) && words.every((word) => row.text.includes(word)));
  }

  function caseList(shown) {
    const sort = query.get("sort") ?? "";
    const [sign, key] = [sort.startsWith("-") ? -1 : 1, sort.replace(/^-/, "")];
    const cases = sortedCases(shown, columnOf(key), sign);
    const drawn = columns.filter((one) => one.key !== "episode" || rows.some((row) => row.episode !== row.id));
    const heading = (column, place) =>
      h("th", { "aria-sort": column.key === key && (sign < 0 ? "descending" : "ascending") },
        h("button", { id: `sort-${place}`, onclick: () => change({ sort: sort === column.key ? `-${column.key}` : column.key }) }, column.label));
    const line = (row) => {
      const onclick = (event) => event.target.closest("a") || !getSelection().isCollapsed || (location.hash = episodeLink(run, row.episode));
      return h("tr", { onclick }, drawn.map((one) => h(`td.${one.isWide ? "prose" : ""}`, { "data-column": one.key, "data-label": one.label }, one.cell ? one.cell(row) : clipped(one.value(row)))));
    };
    // Counted in cases, so that a page never parts repeats.
    const size = Math.max(Math.round(CASES_A_PAGE / (shown.length / cases.length)), 5);
    return paged(view, "page", cases.length, size, (from, to) =>
      scroller("Table of cases", h("table.cases", {}, h("thead", {}, h("tr", {}, drawn.map(heading))), cases.slice(from, to).map((repeats) => h("tbody", {}, repeats.map(line))))));
  }

  function groupList(shown, column) {
    const groups = [...grouped(shown, (row) => String(column.value(row) ?? ""))].map(([value, own]) => ({ value, ...groupFigures(own) }));
    groups.sort((a, b) => (a.success ?? 2) - (b.success ?? 2) || b.episodes - a.episodes);
    const line = (group, place) => {
      const opened = new URLSearchParams([...query].filter(([name]) => !["group", "page"].includes(name)));
      opened.set(`f.${column.key}`, `=${group.value}`);
      return h("tr", {}, h("td.prose", {}, h("a", { id: `group-${place}`, href: `${runLink(run)}?${opened}` }, group.value ? clipped(group.value) : h("i", {}, "blank"))), h("td", {}, whole(group.episodes), unscoredNote(group.unscored), unjudgedNote(group.unjudged)),
        h("td", {}, `${whole(group.solved)} of ${whole(group.judged)}`), h("td", {}, percent(group.success)), h("td.wide", {}, group.judged > 0 && h("i.meter.good", { style: { "--share": percent(group.success) } })));
    };
    return paged(view, "page", groups.length, CASES_A_PAGE, (from, to) => scroller("Groups", table("groups", [column.label, "episodes", "solved", "success"], groups.slice(from, to).map(line))));
  }

  function draw() {
    const [shown, group] = [matching(), columnOf(query.get("group"))];
    const total = shown.length < rows.length ? `${whole(shown.length)} of ${counted(rows.length, "episode")}` : counted(rows.length, "episode");
    const chip = ([key, filter]) => {
      const onclick = () => (key === filterBy.value && (filterText.value = ""), change({ [`f.${key}`]: "" }), element.focus());
      return h("button.chip", { onclick, title: "Remove this filter" }, said(`${columnOf(key)?.label ?? key} ${filter.replace(/^=/, "= ")}`), " ✕");
    };
    keepingFocus(() => {
      fill(status, total, isLoading ? " so far, loading more…" : rows.length >= MOST_CASES && ". The table holds no more than these.");
      fill(chips, filters().map(chip));
      fill(body, !shown.length ? h("p.empty", {}, isLoading ? "Loading…" : rows.length ? "No case matches." : "No episode has begun.") : group ? groupList(shown, group) : caseList(shown));
    });
  }

  // With `onlyUnfinished`, the rows before the first unscored or missing episode are kept.
  async function load(onlyUnfinished = false) {
    const [own, isFirst] = [++loads, !rows.length];
    const unsettled = rows.findIndex((row, place) => row.episode !== rows[0].episode + place || ["unfinished", "error"].includes(row.outcome));
    const fresh = onlyUnfinished ? rows.slice(0, unsettled < 0 ? rows.length : unsettled) : [];
    for (let next = fresh.length && fresh.at(-1).episode + 1; next != null && fresh.length < MOST_CASES; ) {
      const page = await api(`runs/${run}/cases/${next}`).finally(onFirstPage);
      if (own !== loads || !view.isCurrent()) return;
      for (const row of page.rows) fresh.push({ ...row, text: searchText(row) });
      next = page.next;
      isLoading = isFirst && next != null && fresh.length < MOST_CASES;
      if (isFirst || next == null) (rows = fresh), setColumns(), draw();
    }
  }

  const step = (by) => {
    const links = [...body.querySelectorAll("a.open")];
    links[clamp(links.indexOf(document.activeElement) + by, 0, links.length - 1)]?.focus();
  };
  Object.assign(view.keys, { j: () => step(1), k: () => step(-1), "/": () => search.focus() });
  draw();
  const element = card("Cases", status, h("div.controls", {}, search, h("span.joined", {}, filterBy, filterText), groupBy), chips, body);
  element.tabIndex = -1;
  element.addEventListener("click", () => tableAddresses.set(run, `${runLink(run)}?${query}`), { capture: true });
  return { element, load, firstPage, isFiltered: filters().length > 0 };
}

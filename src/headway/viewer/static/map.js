// Every episode by step: a row each, coloured by progress, with a mark at each repeat.

const mapCursor = { row: 0, column: 0 };
const outcomeColour = (outcome) =>
  ({ solved: "--good", error: "--error", failed: "--bad", unfinished: "--line", unjudged: "--dim" })[outcome] ?? "--warn";

function episodeMap(overview) {
  const { map: rows, steps } = overview;
  if (!rows.length || !steps.length) return card("Episodes", null, h("p.empty", {}, "No step has been taken yet."));
  const height = clamp(Math.floor(460 / rows.length), 2, 20);
  const canvas = h("canvas", { style: { height: `${height * rows.length}px` } });
  const marker = h("i.marker", { style: { height: `${height}px`, width: `${100 / steps.length}%` } });
  const readout = h("p.readout", { "aria-live": "polite" });
  const endings = h("canvas.endings", { style: { height: `${height * rows.length}px` } });

  function point(row, column) {
    const own = rows[(mapCursor.row = clamp(row, 0, rows.length - 1))];
    mapCursor.column = clamp(column, 0, Math.max(own.progress.length - 1, 0));
    marker.style.top = `${mapCursor.row * height}px`;
    marker.style.left = `${(100 * mapCursor.column) / steps.length}%`;
    const which = own.episodes > 1 ? `Episodes ${own.episode} to ${own.last}` : `Episode ${own.episode}`;
    const outcomes = Object.entries(own.outcomes).map(([name, n]) => (own.episodes > 1 ? `${n} ` : "") + spaced(name));
    const link = h("a", { href: target() }, which);
    fill(readout, link, `, step ${steps[mapCursor.column]} · ${[...outcomes, own.cause].filter(Boolean).join(" · ")}`);
  }
  // A row of several episodes opens them in the table.
  function target() {
    const [{ run }, { episode, last }] = [overview.summary, rows[mapCursor.row]];
    return episode < last ? casesLink(run, { episode: `${episode}..${last}` }) : episodeLink(run, episode, steps[mapCursor.column]);
  }
  const choose = () => (location.hash = target());
  const follow = (event) => {
    const box = canvas.getBoundingClientRect();
    point(Math.floor((event.clientY - box.top) / height), Math.floor(((event.clientX - box.left) / box.width) * steps.length));
  };
  const onkeydown = (event) => {
    const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (move) point(mapCursor.row + move[0], mapCursor.column + move[1]);
    else if (event.key === "Enter") choose();
    else return;
    event.preventDefault();
  };
  const onclick = (event) => (follow(event), choose());
  const label = "Map of episodes. Arrows move, and Enter opens one.";
  const area = h("div.area", { id: "map", tabindex: 0, role: "application", "aria-label": label, onkeydown, onclick, onpointermove: follow }, canvas, marker);
  new ResizeObserver(() => paintMap(canvas, endings, rows, steps.length, height)).observe(area);
  point(mapCursor.row, mapCursor.column);
  const key = (kind, text) => h("span", {}, h(`i.swatch.${kind}`), text);
  return card(
    "Map of episodes",
    h("span.legend", {}, overview.summary.progress.mean != null && key("ramp", "progress"), key("repeat", "repeat"), key("solved", "solved"), key("unsolved", "not solved"), overview.summary.unjudged > 0 && key("unjudged", "unjudged"), overview.summary.errors > 0 && key("error", "error")),
    h("div.map", {}, endings, area),
    h("div.under", {}, readout, h("span.dim", {}, `steps 1 to ${whole(steps.at(-1))}`)),
  );
}

function paintMap(canvas, endings, rows, columns, height) {
  const colour = (name) => getComputedStyle(canvas).getPropertyValue(name);
  if (!canvas.isConnected) return;
  const [pen, side] = [canvas, endings].map((one) => {
    one.width = one.clientWidth * devicePixelRatio;
    one.height = one.clientHeight * devicePixelRatio;
    const context = one.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    return context;
  });
  const width = canvas.clientWidth / columns;
  const [gapX, gapY] = [width > 6 ? 1 : 0, height > 4 ? 1 : 0];
  const [none, some, repeat] = ["--cell", "--accent", "--repeat"].map(colour);
  const box = (context, fillStyle, globalAlpha, ...rectangle) =>
    Object.assign(context, { fillStyle, globalAlpha }).fillRect(...rectangle);
  rows.forEach((row, y) => {
    [...row.progress].forEach((ninths, x) => {
      const cell = [Math.round(x * width), y * height, Math.round((x + 1) * width) - Math.round(x * width) - gapX, height - gapY];
      box(pen, none, 1, ...cell);
      box(pen, some, ninths / 9, ...cell);
      const size = clamp(Math.min(width, height) * 0.4, 2, 6);
      box(pen, repeat, row.repeats[x] / 9, cell[0] + (cell[2] - size) / 2, cell[1] + (cell[3] - size) / 2, size, size);
    });
    let left = 0;
    for (const [outcome, count] of Object.entries(row.outcomes).sort().reverse()) {
      const share = (endings.clientWidth * count) / row.episodes;
      box(side, colour(outcomeColour(outcome)), 1, left, y * height, share, height - gapY);
      left += share;
    }
  });
}

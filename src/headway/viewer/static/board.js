// A task's board, from the small description that it gives after each step.

const CELL_TONES = { g: "good", n: "near", b: "absent", x: "wrong", f: "given" };
const MOST_CELLS = 100;

function boardAfter(steps) {
  let board = null;
  for (const { notes } of steps) {
    const own = notes.board;
    if (!Array.isArray(own?.rows)) continue;
    const rows = own.rows.map((cells, row) => ({
      cells: typeof cells === "string" ? [...cells] : listOf(cells),
      tones: String(listOf(own.tones)[row] ?? ""),
      aside: listOf(own.asides)[row],
    }));
    board = { box: Number(own.box) || 0, rows: own.adds && board ? [...board.rows, ...rows].slice(-12) : rows };
  }
  return board;
}

function drawBoard({ rows, box }) {
  const edge = (place) => box && place && place % box === 0;
  const cell = (row) => (text, column) => {
    const tone = row.tones[column] ?? "";
    const heat = /\d/.test(tone) ? { "--heat": `${tone * 10}%` } : {};
    return h(`span.cell.${CELL_TONES[tone] ?? (/\d/.test(tone) ? "hot" : "")}.${edge(column) ? "edge" : ""}`, { style: heat }, asText(text));
  };
  const widest = Math.max(1, ...rows.map((row) => Math.min(row.cells.length, MOST_CELLS)));
  return h(
    "div.board",
    { style: { "--size": `${clamp(Math.floor(280 / widest), 14, rows.length > 6 ? 30 : 44)}px` } },
    rows.slice(0, MOST_CELLS).map((row, place) =>
      h(`div.row.${edge(place) ? "edge" : ""}`, {}, row.cells.slice(0, MOST_CELLS).map(cell(row)), row.aside != null && h("span.aside", {}, asText(row.aside))),
    ),
  );
}

// Numbers, names and addresses as they are shown.

const percent = (share, digits = 0) => (share == null ? "–" : `${(share * 100).toFixed(digits)}%`);
const whole = (number) => Math.round(number).toLocaleString("en");
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const spaced = (name) => String(name).replaceAll("_", " ");
const dollars = (cost) => (cost == null ? "unknown" : `$${cost.toFixed(cost >= 1 || cost === 0 ? 2 : 4)}`);
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const moment = (seconds) =>
  new Date(seconds * 1000).toLocaleString([], { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });

function amount(measure, value, digits = 0) {
  if (value == null) return "–";
  if (measure === "cost") return dollars(value);
  return measure === "steps" ? value.toFixed(1) : measure === "tokens" ? whole(value) : percent(value, digits);
}

const TONES = { solved: "good", finished: "", running: "live", error: "bad", errors: "bad", failed: "bad" };
const outcomeBadge = (outcome) => badge(spaced(outcome), TONES[outcome] ?? "warn");
const players = (run) => [run.agent, run.model].filter(Boolean).join(" · ");
const runLink = (run) => `#/runs/${run}`;
const episodeLink = (run, episode, step) => `${runLink(run)}/episodes/${episode}${step ? `?step=${step}` : ""}`;
const taskSettings = (run) => Object.entries(run.settings.task).map(([name, value]) => `${name}=${value}`);

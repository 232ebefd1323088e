// One step of a timeline.

const DRAWN_NOTES = new Set(["board", "level", "world", "observed", "plan", "refused", "tools", "warning", "imposed"]);
const MARK_TONES = new Map([["right", "good"], ["wrong", "bad"], ["hedged", "warn"], ["unreadable", "warn"]]);

// How each kind of run is shown. An app's viewer.js adds its own kind, which may also have `step(step)`,
// `facts(run)` and `episodes(id, run)` in place of the usual step, facts and map.
const KINDS = {
  task: { noun: "step", title: (episode) => `Episode ${episode.episode}`, subtitle: (episode) => `${episode.task} · ${episode.agent}` },
};

const stepBody = (step, episode, remark) => KINDS[episode.kind].step?.(step) || move(step, episode.actors, remark);

const refusals = (notes) =>
  listOf(notes.refused).map((one) => h("p.refused", {}, badge("refused", "warn"), h("s.mono", {}, asText(one?.action)), h("span.dim", {}, asText(one?.reason))));

function move(step, actors, remark) {
  const { notes } = step;
  // A user's own task may keep anything under the name "mark".
  const marked = MARK_TONES.has(notes.mark?.verdict);
  const others = Object.entries(notes).filter(([name]) => !DRAWN_NOTES.has(name) && !(marked && name === "mark"));
  const named = actors.length > 1 || Boolean(step.branch);
  return [
    refusals(notes),
    step.thought && h("p.thought", {}, step.thought),
    h(
      "p.action",
      {},
      named && h("b.actor", { style: { "--own": step.branch ? "var(--dim)" : actorColour(step.actor, actors) } }, step.actor),
      step.action == null ? h("i.dim", {}, "no action could be read") : h("code", {}, step.action),
      listOf(notes.tools).map((tool) => badge(`tool ${tool?.name}`, tool?.ok ? "live" : "bad")),
      !step.valid && badge("invalid", "bad"),
      step.repeat && badge("repeat", "repeat"),
      notes.imposed && badge("imposed"),
    ),
    listOf(step.nested).length > 0 && h("div.nested", {}, step.nested.map((one) => h("div", {}, move(one, actors)))),
    step.observation && h("p.observation", {}, step.observation),
    notes.warning && h("p.warning", {}, asText(notes.warning)),
    marked && markLines(notes.mark),
    remark && reviewLine(remark),
    others.map(([name, value]) => h("p.note", {}, h("b", {}, name), " ", asText(value))),
  ];
}

function markLines({ verdict, answer, reason }) {
  return h(
    "div.mark",
    {},
    h("p", {}, h("span.dim", {}, "Answer found: "), answer == null ? h("i", {}, "none") : h("code", {}, asText(answer))),
    h("p", {}, badge(verdict, MARK_TONES.get(verdict)), " ", asText(reason)),
  );
}

function reviewLine(remark) {
  const bits = (value) => (value == null ? "" : ` (${value.toFixed(2)} bits)`);
  return h(
    "p.review",
    {},
    h("span", {}, `${remark.estimated ? "about " : ""}${whole(remark.left)} left${bits(remark.bits)}`),
    h("span", {}, "solver: ", h("code", {}, remark.solver), bits(remark.solver_bits)),
    remark.contradicts && h("span.against", {}, `contradicts ${remark.contradicts}`),
  );
}

// `pick` hears a click on the step.
function stepItem(step, episode, remark, pick, side = 0) {
  const bar = episode.kind === "task" && h("span.gain", { title: "Progress" }, percent(step.progress), h("i", { style: { "--share": percent(step.progress) } }));
  const number = h("button.number", { id: `step-${side}-${step.number}`, "aria-label": `Step ${step.number}` }, String(step.number));
  return h("li.step", { "data-step": step.number, onclick: () => pick(step.number) }, number, h("div.body", {}, stepBody(step, episode, remark)), bar);
}

function sceneAfter(episode, number) {
  const steps = [...episode.earlier, ...episode.steps.filter((step) => step.number <= number)];
  if (!steps.length) return null;
  if (isLevel(steps[0].notes.level)) return drawWorld(steps[0].notes.level, steps);
  const [board, { notes }] = [boardAfter(steps), steps.at(-1)];
  const parts = [
    board ? drawBoard(board) : episode.kind === "task" && notes.observed != null && h("pre", {}, asText(notes.observed)),
    notes.plan != null && [h("h4", {}, "Plan"), h("ol.mono", {}, [notes.plan].flat().map((task) => h("li", {}, asText(task))))],
  ].filter(Boolean);
  return parts.length ? parts : null;
}

async function loadEpisode(run, number, step) {
  const at = `runs/${run}/episodes/${number}`;
  const episode = await api(`${at}/pages/${Math.floor((Math.max(step, 1) - 1) / 500)}`);
  const actors = Object.keys((episode.earlier[0] ?? episode.steps[0])?.notes.level?.start ?? {});
  return { ...episode, at, actors: actors.length ? actors : [...new Set(episode.steps.map((one) => one.actor))] };
}

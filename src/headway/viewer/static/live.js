// Taking part in a run of the world. Each control sends the line that the terminal would.

const LIVE_MILLISECONDS = 300;

async function liveView(view) {
  let [state, shownState, shownSteps] = [await api("steering"), null, null];
  const [scene, steps, status, buttons, prompts] = [h("section.card.stage"), h("div.card.timeline"), h("span.dim", { role: "status" }), h("div.row"), h("div.stack", { "aria-live": "polite" })];
  const send = async (line) => ((state = await (await fetch("api/steering", { method: "POST", body: line })).json()), drawControls());
  const button = (id, text, line) => h("button", { id, disabled: state.ended, onclick: () => send(line) }, text);
  const field = (id, label, placeholder, toLine, ...before) => {
    const input = h("input", { id, type: "text", maxlength: 500, placeholder, "aria-label": placeholder, autocomplete: "off" });
    const submit = () => input.value.trim() && (send(toLine(input.value)), (input.value = ""));
    input.addEventListener("keydown", (event) => event.key === "Enter" && !event.isComposing && submit());
    return h("div.row", {}, before, input, h("button", { id: `${id}-send`, onclick: submit }, label));
  };
  const hearer = h("select", { id: "hearer", "aria-label": "Who hears it" }, state.actors.map((name) => h("option", {}, name)));
  const action = field("action", "Act", "Its action, such as walk(door)", (text) => text);

  function drawControls() {
    if (shownState === (shownState = JSON.stringify(state))) return;
    const own = (name) => (state.taken.includes(name) ? button(`own-${name}`, `Hand ${name} back`, `release ${name}`) : button(`own-${name}`, `Take ${name}`, `take ${name}`));
    const question = state.question && [h("p.text", {}, state.question), h("div.row", {}, button("yes", "Yes", "yes"), button("no", "No, do not score it", "no"))];
    keepingFocus(() => {
      fill(status, state.ended ? "The run has ended" : state.turn ? `Your turn as ${state.turn}` : state.paused ? "Paused" : "Playing");
      fill(buttons, state.paused ? button("go", "Play", "go") : button("go", "Pause", "pause"), button("step", "One step", "step"), state.actors.map(own));
      fill(prompts, state.messages.slice(-2).map((text) => h("p.dim.text", {}, text)), question);
    });
    action.hidden = !state.turn;
  }

  async function drawSteps() {
    const episode = state.episode == null ? null : await loadEpisode(state.run, state.episode, 1).catch(() => null);
    if (shownSteps === (shownSteps = JSON.stringify([state.episode, episode?.length, episode?.outcome]))) return;
    const latest = episode?.steps.slice(-12).reverse() ?? [];
    fill(scene, latest.length ? sceneAfter(episode, latest[0].number) : state.level && drawWorld(state.level, []));
    fill(steps, episode?.outcome && h("p.opening", {}, outcomeBadge(episode.outcome)), latest.length ? h("ol.task", {}, latest.map((step) => stepItem(step, episode, null, () => {}))) : h("p.empty", {}, "No step has been taken yet."));
  }

  const controls = h("section.card.steering", {}, buttons, action, field("speech", "Say", "Say something", (text) => `say ${hearer.value} ${text}`, hearer), field("goal", "Set the goal", "A new goal, in your own words", (text) => `goal ${text}`), prompts);
  view.show([["Live"]], h("div.heading", {}, h("h1", {}, "The world"), status), h("div.episode", {}, h("div.stack", {}, controls, steps), h("div.stack.beside", { tabindex: 0, role: "region", "aria-label": "The map" }, scene)));
  while (view.isCurrent()) {
    drawControls();
    await drawSteps();
    if (state.ended) return;
    await new Promise((wake) => setTimeout(wake, LIVE_MILLISECONDS));
    state = await api("steering").catch(() => ({ ...state, ended: true, episode: null }));
    if (state.ended && state.episode == null) return drawControls();
  }
}

// Elements and data. Text only ever becomes a text node, so it can never be markup.

function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") for (const pair of Object.entries(value)) element.style.setProperty(...pair);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child != null && child !== false) element.append(child);
  return element;
}

function h(name, attributes, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  return furnish(element, attributes, children);
}

function svg(tag, attributes, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const card = (title, aside, ...body) =>
  h("section.card", {}, h("header", {}, h("h2", {}, title), aside && h("span.dim", {}, aside)), body);
const badge = (text, tone = "") => h(`span.badge.${tone}`, {}, text);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const listOf = (value) => (Array.isArray(value) ? value : []);

const EMBEDDED = JSON.parse(document.getElementById("data").textContent);

async function api(path) {
  const answer = EMBEDDED
    ? (EMBEDDED[path] ?? { problem: "That is not in this file." })
    : await (await fetch(`api/${path}`)).json();
  if (answer.problem) throw new Error(answer.problem);
  return answer;
}

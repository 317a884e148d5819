// What the pages do in the browser. The server renders them; users' text reaches the document only as text.
import { drawGraphs } from "./graph.js";
import { listenToKeys } from "./keys.js";
import { keepFresh, refresh, togglePause } from "./live.js";
import { drawPlots } from "./plots.js";

const byId = (id) => document.getElementById(id);
const on = (type, listener) => document.addEventListener(type, listener);
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function draw() {
  drawGraphs();
  drawPlots();
}

function closeEditor() {
  const editor = byId("editor");
  editor?.previousElementSibling.querySelector("button").focus();
  editor?.remove();
}

function warn(text) {
  const notice = Object.assign(document.createElement("div"), { className: "notice bad" });
  notice.append(Object.assign(document.createElement("p"), { textContent: text }));
  (byId("dialog").open ? byId("refused") : byId("notices")).append(notice);
  setTimeout(() => notice.remove(), 10_000);
}

// deeds are what a button's data-do can name.
const deeds = {
  pause: togglePause,
  help: () => byId("help").showModal(),
  dismiss: (button) => button.closest(".notice").remove(),
  close: (button) => (button?.closest("dialog") ? button.closest("dialog").close() : closeEditor()),
  abort: () => htmx.trigger(byId("ask"), "htmx:abort"),
  query(button) {
    byId("sql").value = button.dataset.sql;
    byId("ask").click();
  },
  theme() {
    const chosen = document.documentElement.dataset;
    const system = systemIsDark.matches ? "dark" : "light";
    const other = (chosen.theme || system) === "dark" ? "light" : "dark";
    chosen.theme = other === system ? "" : other;
    draw();
    localStorage.setItem("theme", chosen.theme);
  },
};

on("click", ({ target }) => {
  const button = target.closest("[data-do]");
  deeds[button?.dataset.do]?.(button);
});

let typing;
on("input", ({ target }) => {
  if (target.id === "pick-all") {
    for (const box of document.querySelectorAll(".pick")) box.checked = target.checked;
  } else if (target.dataset.name) {
    target.name = target.dataset.name; // only the fields that were touched are sent
  } else if (target.form?.hasAttribute("data-filter")) {
    clearTimeout(typing);
    typing = setTimeout(() => {
      history.replaceState(null, "", `?${new URLSearchParams(new FormData(target.form))}`);
      refresh();
    }, 150);
  }
});

on("htmx:before:request", ({ target }) => {
  if (target.matches?.("[data-opens-editor]")) byId("editor")?.remove();
});

on("htmx:after:settle", ({ target, detail }) => {
  if (target.id === "dialog") target.showModal();
  detail.newContent.find((node) => node.id === "editor")?.querySelector("[autofocus]")?.select();
  if (target.id === "notices") {
    for (const notice of detail.newContent.filter((node) => node.matches?.(".good, .quiet"))) setTimeout(() => notice.remove(), 8000);
  }
  draw();
});

// An answer that is no page, such as a proxy's, is not put into this one.
on("htmx:after:request", (event) => {
  const { response, text, hx, sourceElement } = event.detail.ctx;
  if (hx.replaceurl) history.replaceState(null, "", hx.replaceurl);
  if (response.status >= 400 && !text.trimStart().startsWith('<div class="notice') && sourceElement.id !== "refresher") {
    event.preventDefault();
    warn(text.includes("<") ? `The answer was ${response.status}.` : text);
  }
});

on("htmx:error", ({ target }) => {
  if (target.id !== "refresher") warn("The server did not answer, so it is not known whether that was done.");
});

// The server says this after an action.
on("done", async () => {
  const row = byId("editor")?.previousElementSibling;
  const next = byId("editor")?.nextElementSibling;
  byId("dialog").close();
  byId("editor")?.remove();
  for (const box of document.querySelectorAll(".pick, #pick-all")) box.checked = false;
  await refresh();
  [row, next].find((one) => one?.isConnected)?.querySelector("button").focus();
});

systemIsDark.addEventListener("change", draw);
addEventListener("resize", draw);
document.addEventListener("toggle", draw, true);
document.querySelector(".bar [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
listenToKeys(deeds);
keepFresh();
draw();

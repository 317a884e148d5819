// The keys that the help lists.
const find = (selector) => document.querySelector(selector);

function moveBy(step) {
  const stop = (row) => (row.matches("a") ? row : row.querySelector("a, button:enabled"));
  const rows = [...document.querySelectorAll("[data-row]")].filter(stop);
  const at = rows.indexOf(document.activeElement.closest("[data-row]"));
  const next = rows[at < 0 ? 0 : at + step];
  if (next) stop(next).focus();
}

export function listenToKeys(deeds) {
  const alone = {
    "/": () => find("#find")?.focus(),
    "?": deeds.help,
    "[": () => find("a[rel=prev]")?.click(),
    "]": () => find("a[rel=next]")?.click(),
    f: () => find("#filter")?.focus(),
    j: () => moveBy(1),
    k: () => moveBy(-1),
    x: () => document.activeElement.closest("[data-row]")?.querySelector(".pick")?.click(),
    p: deeds.pause,
  };
  let going = false;
  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    const afterG = going;
    const command = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
    going = false;
    if (event.isComposing || find("dialog[open]")) return;
    if (key === "Enter" && (command || (target.dataset.name && !event.shiftKey))) {
      event.preventDefault();
      target.form?.querySelector("[data-default]")?.click();
    } else if (key === "Escape") {
      if (find("#editor")) deeds.close();
      else if (target.matches("input, textarea")) target.blur();
    } else if (command || target.matches("input:not([type=checkbox]), textarea, select")) {
      // It is being typed.
    } else if (afterG) {
      find(`[data-key="${CSS.escape(key)}"]`)?.click();
    } else if (key === "g") {
      going = true;
    } else if (Object.hasOwn(alone, key)) {
      event.preventDefault();
      alone[key]();
    }
  });
}

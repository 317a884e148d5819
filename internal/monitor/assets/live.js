// A live page is fetched again and merged into the document, which keeps the focus and what is being typed.
const shortestPause = 2000;
const refresher = document.getElementById("refresher");
const page = () => document.getElementById("page");
let paused = false;

export function refresh() {
  return htmx.ajax("GET", location.pathname + location.search, { source: refresher, target: "#page", select: "#page", swap: "outerMorph" });
}

export function togglePause() {
  const button = document.getElementById("pause");
  if (!button) return;
  paused = !paused;
  button.ariaPressed = paused;
  button.textContent = paused ? `Paused at ${page().dataset.at}` : "Live";
  if (!paused) refresh();
}

function showStale(why) {
  refresher.textContent = `${why} This is the state at ${page().dataset.at}.`;
  refresher.hidden = false;
}

// The page is left alone while someone is selecting its text.
const isWanted = () => !paused && !document.hidden && (getSelection().isCollapsed || !page().contains(getSelection().anchorNode));

async function poll() {
  const began = performance.now();
  if (isWanted()) {
    const slow = setTimeout(showStale, 10_000, "The server is slow to answer.");
    await refresh();
    clearTimeout(slow);
  }
  setTimeout(poll, Math.max(shortestPause, Math.min(5 * (performance.now() - began), 15_000))); // a busy server is asked less often
}

export function keepFresh() {
  refresher.addEventListener("htmx:error", () => showStale("The server does not answer."));
  refresher.addEventListener("htmx:after:request", (event) => {
    const { response, text } = event.detail.ctx;
    refresher.hidden = true;
    if (response.status >= 400) {
      event.preventDefault();
      const reason = new DOMParser().parseFromString(text, "text/html").querySelector(".notice p")?.textContent;
      showStale(`The page cannot be updated: ${reason ?? `the answer was ${response.status}`}.`);
    }
  });
  if (page().hasAttribute("data-live")) {
    document.addEventListener("visibilitychange", () => isWanted() && refresh());
    setTimeout(poll, shortestPause);
  }
}

"use strict";

const refreshEveryMs = 2000;
const giveUpAfterMs = 5000;

async function fetchPage() {
  const response = await fetch(location.pathname, { signal: AbortSignal.timeout(giveUpAfterMs) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok || !page.getElementById("headline")) {
    throw new Error("not the status page");
  }
  return page;
}

// Only what differs is replaced, so that a command stays selected while someone copies it.
function update(shown, fresh) {
  if (shown.isEqualNode(fresh)) {
    return;
  }
  if (!shown.cloneNode().isEqualNode(fresh.cloneNode()) || shown.childNodes.length !== fresh.childNodes.length) {
    shown.replaceWith(fresh.cloneNode(true));
    return;
  }
  [...shown.childNodes].forEach((child, i) => update(child, fresh.childNodes[i]));
}

async function refresh() {
  const page = await fetchPage().catch(() => null);
  if (page) {
    update(document.querySelector("main"), page.querySelector("main"));
  }
  document.title = page ? page.title : "No answer · outbox-router";
  document.getElementById("stale").hidden = Boolean(page);
  setTimeout(refresh, refreshEveryMs);
}

setTimeout(refresh, refreshEveryMs);

// Keeps each [data-live] element as the server would render it now. Children
// are matched by id and touched only if they changed, so focus, a selection and
// a half-written note all survive.
"use strict";

const pause = 2000;

function patch(region, fresh) {
  const ids = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...region.children]) {
    if (!ids.has(child.id)) child.remove();
  }
  [...fresh.children].forEach((child, i) => {
    const old = region.children[i];
    if (old?.id !== child.id) region.insertBefore(child, old ?? null);
    else if (!old.hasAttribute("data-keep") && !old.isEqualNode(child)) old.replaceWith(child);
  });
  region.toggleAttribute("data-live", fresh.hasAttribute("data-live"));
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(15000) });
  // The session has ended, or may no longer see this page.
  if (response.redirected || response.status === 403) return location.assign(response.url);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const focused = document.activeElement;
  for (const region of document.querySelectorAll("[data-live]")) {
    patch(region, page.getElementById(region.id));
  }
  if (focused && !focused.isConnected) document.getElementById(focused.id)?.focus({ preventScroll: true });
  document.title = page.title;
}

async function follow() {
  while (document.querySelector("[data-live]")) {
    await new Promise((resolve) => setTimeout(resolve, document.hidden ? 5 * pause : pause));
    document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
  }
}

// A double click would send the decision twice, and be told that it came too late.
document.getElementById("decide")?.addEventListener("submit", (event) => {
  if (event.target.ariaBusy) event.preventDefault();
  event.target.ariaBusy = "true";
});
addEventListener("pageshow", () => document.getElementById("decide")?.removeAttribute("aria-busy"));

follow();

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

// Rows stay where they are in the queue, and in any list that is being pointed at.
// One that has left the queue is struck out, and a new one can only join its end.
function patchList(list, fresh) {
  const queue = list.dataset.list === "queue";
  const rows = list.querySelector("#rows");
  let behind = false;
  if (rows.querySelector("#none") || !queue && !list.matches(":hover, :focus-within")) {
    patch(list, fresh);
    list.dataset.room = fresh.dataset.room;
  } else {
    const now = new Map([...fresh.querySelectorAll("#rows > :not(#none)")].map((row) => [row.id, row]));
    for (const row of [...rows.children]) {
      const latest = now.get(row.id);
      now.delete(row.id);
      if (!latest && queue) strike(row);
      else if (latest && !row.isEqualNode(latest)) replaceRow(row, latest);
      behind ||= !latest;
    }
    for (const row of now.values()) {
      if (queue && list.dataset.room-- > 0) rows.append(row);
      else behind = true;
    }
    behind ||= Boolean(fresh.querySelector("#next") && !list.querySelector("#next"));
  }
  document.getElementById("refresh").hidden = !behind;
}

function strike(row) {
  row.classList.add("gone");
  for (const box of row.querySelectorAll("input")) Object.assign(box, { checked: false, disabled: true });
}

function replaceRow(row, latest) {
  for (const box of latest.querySelectorAll("input")) box.checked = Boolean(row.querySelector(":checked"));
  row.replaceWith(latest);
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(15000) });
  // The session has ended, or may no longer see this page.
  if (response.redirected || response.status === 403) return location.assign(response.url);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const focused = document.activeElement;
  for (const region of document.querySelectorAll("[data-live]")) {
    (region.hasAttribute("data-list") ? patchList : patch)(region, page.getElementById(region.id));
  }
  if (focused && !focused.isConnected) document.getElementById(focused.id)?.focus({ preventScroll: true });
  document.title = page.title;
  document.dispatchEvent(new Event("change"));
}

async function follow() {
  while (document.querySelector("[data-live]")) {
    await new Promise((resolve) => setTimeout(resolve, document.hidden ? 5 * pause : pause));
    document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
  }
}

document.getElementById("refresh")?.addEventListener("click", (event) => {
  event.preventDefault();
  location.reload();
});

follow();

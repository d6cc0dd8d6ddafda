// What forms gain from a script. Each works without it.
"use strict";

// The second click of a double click would send a form twice, or land on the next page's button.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button, .button")) event.preventDefault();
});

// What is typed stays in this tab, for this person, through a reload, an outage or signing in again.
const draftPrefix = (form) => JSON.stringify([document.body.dataset.who, location.pathname, new URLSearchParams(location.search).getAll("id"), form]);
const draftKey = (field) => draftPrefix(field.form.id) + field.name;
for (const field of document.querySelectorAll("[data-draft] textarea")) {
  field.value = sessionStorage.getItem(draftKey(field)) ?? field.value;
}
addEventListener("input", ({ target }) => {
  if (target.matches("[data-draft] textarea")) sessionStorage.setItem(draftKey(target), target.value);
});
if (!document.querySelector("#decide[data-draft]")) {
  for (const name of ["note", "reason"]) sessionStorage.removeItem(draftPrefix("decide") + name);
}
document.getElementById("signout")?.addEventListener("submit", () => sessionStorage.clear());

// Buttons say how many calls are ticked.
const all = document.getElementById("all");
function count(event) {
  const boxes = [...document.querySelectorAll("[type=checkbox][name=id]:enabled")];
  if (all && event.target === all) for (const box of boxes) box.checked = all.checked;
  const ticked = boxes.filter((box) => box.checked).length;
  if (all) Object.assign(all, { hidden: false, checked: ticked > 0, indeterminate: ticked > 0 && ticked < boxes.length });
  for (const button of document.querySelectorAll("[data-count]")) {
    button.dataset.idle ??= button.textContent;
    button.textContent = ticked ? button.dataset.count.replace("%d", ticked) : button.dataset.idle;
    button.disabled = !ticked;
  }
}
document.addEventListener("change", count);
addEventListener("pageshow", count);

// Keeps the part of a page that is marked `data-live` current. Everything else works without it.

const EVERY_MS = 3000;
const live = document.querySelector("[data-live]");
const trouble = document.querySelector("#trouble");

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(5 * EVERY_MS) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.querySelector("[data-live]");
  if (!fresh) throw new Error(page.querySelector("h1")?.textContent ?? response.statusText);
  document.title = page.title;
  if (fresh.innerHTML === live.innerHTML) return;

  // Someone who is working down the list by keyboard keeps their place.
  const focused = live.contains(document.activeElement) && document.activeElement.id;
  live.replaceChildren(...fresh.childNodes);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

async function keepCurrent() {
  try {
    await refresh();
    trouble.textContent = "";
  } catch (error) {
    trouble.textContent = `This page is out of date (${error.message}). It keeps trying.`;
  }
  setTimeout(keepCurrent, EVERY_MS);
}

if (live) setTimeout(keepCurrent, EVERY_MS);

document.querySelector("#select-all")?.addEventListener("change", ({ target }) => {
  for (const box of target.form.querySelectorAll("[name=hold]")) box.checked = target.checked;
});

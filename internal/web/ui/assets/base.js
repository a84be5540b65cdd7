// What every page has: times in the reader's zone, parts that keep themselves fresh, and forms that are sent once.
// Pages read the same without it.

const language = document.documentElement.lang;
const absolute = new Intl.DateTimeFormat(language, { dateStyle: "medium", timeStyle: "short" });
const relative = new Intl.RelativeTimeFormat(language, { numeric: "auto" });

/** @param {number} seconds from now @returns {string} */
function fromNow(seconds) {
  const distance = Math.abs(seconds);
  if (distance < 45) return relative.format(0, "second");
  if (distance < 3570) return relative.format(Math.round(seconds / 60), "minute");
  if (distance < 172800) return relative.format(Math.round(seconds / 3600), "hour");
  return relative.format(Math.round(seconds / 86400), "day");
}

function showTimes() {
  for (const time of document.querySelectorAll("time")) {
    if (!time.dataset.style) continue;
    const instant = Date.parse(time.dateTime);
    time.title = absolute.format(instant);
    const text = time.dataset.style === "relative" ? fromNow((instant - Date.now()) / 1000) : time.title;
    if (time.textContent !== text) time.textContent = text;
  }
}

/** While a form is on its way, its reply is what the page will become. */
function sending() {
  return document.querySelector("form[aria-busy]") !== null;
}

/**
 * Keeps an element with data-live="URL" the same as the element of its id at that URL, which may say 204 if nothing
 * has changed. When its data-version differs it is replaced, keeping the focus, or its data-reload="URL" is loaded.
 * @param {HTMLElement} part
 */
async function refresh(part) {
  const offline = /** @type {HTMLElement} */ (document.getElementById("offline"));
  const reply = await fetch(part.dataset.live ?? "", { redirect: "manual", signal: AbortSignal.timeout(15000) }).catch(() => null);
  if (reply?.type === "opaqueredirect") return location.reload(); // The session has ended.
  const html = reply?.ok ? await reply.text().catch(() => "") : "";
  const page = new DOMParser().parseFromString(html, "text/html");
  const fresh = page.getElementById(part.id);
  offline.hidden = fresh !== null || reply?.status === 204;
  if (!fresh || fresh.dataset.version === part.dataset.version) return;
  if (part.dataset.reload) return sending() ? undefined : location.replace(part.dataset.reload);

  const focused = part.contains(document.activeElement) ? document.activeElement?.getAttribute("href") : null;
  part.replaceWith(fresh);
  document.title = page.title || document.title;
  [...fresh.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

async function tick() {
  if (!document.hidden && !sending()) {
    const parts = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-live]"));
    await Promise.all([...parts].map(refresh));
    showTimes();
  }
  setTimeout(tick, 2000);
}

// A second tap would drop the reply to the first.
document.addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (event.defaultPrevented || form.method !== "post") return;
  if (form.ariaBusy) event.preventDefault();
  form.ariaBusy = "true";
});
// Going back must not bring back a page as it stood before its form was sent.
addEventListener("pageshow", (event) => {
  if (event.persisted) location.reload();
});

showTimes();
setTimeout(tick, 2000);

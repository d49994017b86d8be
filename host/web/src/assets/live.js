// Keeps the page up to date, and closes a panel on Escape. Everything else works without it.

const POLL_MILLISECONDS = 2000;
const FOCUSABLE = "a[href], summary, [tabindex]";

/** @param {KeyboardEvent} event */
function closePanel(event) {
  // While Chinese is being typed, Escape belongs to the input method.
  if (event.key !== "Escape" || event.isComposing) return;
  const panel =
    document.activeElement?.closest("details[open]") ??
    [...document.querySelectorAll("details[open]")].pop();
  panel?.removeAttribute("open");
  panel?.querySelector("summary")?.focus();
}

/**
 * What names a control from one drawing of the page to the next.
 * @param {Element} control
 */
function nameOf(control) {
  return control.id || `${control.getAttribute("href") ?? control.ariaLabel} ${control.className}`;
}

/**
 * Whether new content would disturb someone who is reading, writing or about to decide.
 * @param {HTMLElement} main
 */
function isInUse(main) {
  const hovered = matchMedia("(hover: hover)").matches && main.querySelector(".decision:hover");
  const typed = [...main.querySelectorAll("input")].some((it) => it.value !== it.defaultValue);
  const chosen = main.querySelector("option:checked:not([selected])");
  const scrolled = [...main.querySelectorAll(".scroll")].some((box) => box.scrollTop !== 0);
  const busy = main.querySelector("details[open], form:focus-within");
  return Boolean(hovered || typed || chosen || scrolled || busy || getSelection()?.toString());
}

/**
 * Shows `fresh` in place of what `main` holds, unless that would take the focus away.
 * @param {HTMLElement} main
 * @param {HTMLElement} fresh
 */
function replace(main, fresh) {
  const focused = document.activeElement;
  /** @param {HTMLElement} root */
  const namesakes = (root) =>
    [...root.querySelectorAll(FOCUSABLE)].filter((it) => focused && nameOf(it) === nameOf(focused));
  const hasFocus = focused !== null && focused !== main && main.contains(focused);
  const successor = hasFocus ? namesakes(fresh)[namesakes(main).indexOf(focused)] : null;
  if (hasFocus && !successor) return false;
  main.replaceChildren(...fresh.childNodes);
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
  return true;
}

/**
 * @param {string} id
 * @param {boolean} shown
 */
function toast(id, shown) {
  document.getElementById(id)?.toggleAttribute("hidden", !shown);
}

/** @param {HTMLElement} main */
async function keepLive(main) {
  let stamp = main.dataset.stamp;
  let drawn = main.innerHTML;
  /** @type {HTMLElement | null} */
  let waiting = null;

  async function look() {
    const answer = await fetch(`/stamp${new URL(import.meta.url).search}`);
    if (!answer.ok) throw new Error("this is no longer the server that drew the page");
    if ((await answer.text()) === stamp) return;
    // `live` tells the server that this is no visit.
    const text = await (await fetch(`${location.pathname}${location.search}&live=1`)).text();
    const fresh = new DOMParser().parseFromString(text, "text/html").querySelector("main");
    if (!fresh) throw new Error("the answer is not a page");
    stamp = fresh.dataset.stamp;
    waiting = fresh.innerHTML === drawn ? null : fresh;
  }

  /** @param {HTMLElement | null} fresh */
  function show(fresh) {
    const html = fresh?.innerHTML ?? drawn;
    if (fresh && !isInUse(main) && replace(main, fresh)) [drawn, waiting] = [html, null];
    toast("stale", waiting !== null);
  }

  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    if (document.hidden) continue;
    await look().then(
      () => toast("offline", false),
      () => toast("offline", true),
    );
    show(waiting);
  }
}

document.addEventListener("keydown", closePanel);
const content = document.querySelector("main");
if (content?.dataset.stamp) keepLive(content);

// Decides when the page has been read and has finished rendering, and hands it over.

const TICK_MS = 500;
const READ_MS = 1500; // In view for this long, a page counts as read.
const RESTLESS_MS = 4000; // A page that never stops changing is taken as it is.
const LATE_MS = 30_000; // Content that arrives within this time is sent as well.
const LATE_GROWTH = 1.2;
const LARGEST_PAGE = 5_000_000;
const NODE_PAGE = 'link[rel="search"][title="mycel"]';

const extension = globalThis.browser ?? chrome;
let visit = newVisit();

function address() {
  return location.href.split("#")[0];
}

function newVisit() {
  return { url: address(), inViewMs: 0, changedAtMs: 0, unsent: true, sentLength: 0, over: false };
}

function currentVisit() {
  // A single-page app changes the address without loading a document.
  if (visit.url !== address()) visit = newVisit();
  return visit;
}

function isUnfit() {
  const [load] = performance.getEntriesByType("navigation");
  return (
    !/html/.test(document.contentType) ||
    (load?.responseStatus >= 400 && load.name.split("#")[0] === address()) ||
    document.querySelector(NODE_PAGE) ||
    hasPasswordField()
  );
}

async function handOver(seen) {
  const wanted = await extension.runtime.sendMessage({ type: "wanted", url: seen.url });
  if (seen !== currentVisit() || seen.over) return;
  const html = wanted && !isUnfit() ? snapshot() : "";
  if (!html || html.length > LARGEST_PAGE || repeatsTyping(html)) {
    seen.over = true;
  } else if (html.length > seen.sentLength * LATE_GROWTH) {
    const isVisit = seen.sentLength === 0;
    seen.sentLength = html.length;
    await extension.runtime.sendMessage({ type: "read", url: seen.url, html, visit: isVisit });
  }
}

async function tick() {
  const seen = currentVisit();
  if (seen.over || document.hidden || document.readyState === "loading" || !document.body) return;
  seen.inViewMs += TICK_MS;
  const settled = seen.inViewMs - seen.changedAtMs > TICK_MS;
  const due = settled ? seen.inViewMs >= READ_MS : seen.inViewMs % RESTLESS_MS === 0;
  if (seen.unsent && due) {
    seen.unsent = false;
    await handOver(seen);
  }
  seen.over ||= seen.inViewMs > LATE_MS;
}

new MutationObserver(() => {
  const seen = currentVisit();
  seen.changedAtMs = seen.inViewMs;
  seen.unsent = true;
}).observe(document, { childList: true, characterData: true, subtree: true });

// From the first keystroke on, a preview or an error message might repeat what is typed.
addEventListener("input", (event) => noteTyping(event) && (currentVisit().over = true), true);
// The tab may have come back from the browser's cache, which is a new visit.
addEventListener("pageshow", (event) => event.persisted && (visit = newVisit()));

// Messages fail once the extension has been updated or removed.
const timer = setInterval(() => tick().catch(() => clearInterval(timer)), TICK_MS);

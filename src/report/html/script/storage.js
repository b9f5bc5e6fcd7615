// What the page restores after a reload.

/** @typedef {{theme?: string, report?: string, finding?: number, step?: number}} SavedView */

const STORAGE_KEY = `bir ${location.pathname}`;
/** Distinguishes this report from one that was saved earlier in the same file. */
const REPORT_ID = `${getElement("data").textContent?.length} ${page.summary}`;

/** @returns {SavedView} */
function loadView() {
  try {
    return JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "{}");
  } catch {
    // A sandboxed frame has no storage.
    return {};
  }
}

/** @param {SavedView} changes */
function saveView(changes) {
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ ...loadView(), ...changes }));
  } catch {
    // Without storage, a reload shows the end of the first trail.
  }
}

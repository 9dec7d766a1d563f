// The two questions that the dashboard asks. Their markup is in index.html.

import { token } from "./api.js";

/** @param {string} selector @param {Record<string, string>} texts by selector @returns {Promise<HTMLDialogElement>} */
function ask(selector, texts) {
  const dialog = /** @type {HTMLDialogElement} */ (document.querySelector(selector));
  for (const [part, text] of Object.entries(texts)) dialog.querySelector(part)?.replaceChildren(text);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog)));
}

export async function askForToken() {
  const hint = token.get() ? "That token was not accepted." : "It is admin.token in the config. This tab keeps it until you close it.";
  const input = /** @type {HTMLInputElement} */ ((await ask("#sign-in", { p: hint })).querySelector("input"));
  token.set(input.value);
  input.value = "";
}

/** Rows move as states change, so a drain names its node first. @param {string} id @param {boolean} isLast */
export async function confirmDrain(id, isLast) {
  const effect = isLast
    ? "No other node of this pool is up. New requests will be held, and will fail if the hold runs out."
    : "It gets no new requests until you enable it. Those in flight finish.";
  return (await ask("#confirm", { h2: `Drain ${id}?`, p: effect })).returnValue === "yes";
}

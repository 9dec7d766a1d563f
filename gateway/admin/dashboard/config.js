// The config that serves, and what the last reload did.

import { h } from "./dom.js";
import { span } from "./format.js";
import { badge, fold, mark, panel } from "./parts.js";

const PAGE = 5;

/** @param {import("./model.js").Model} model @param {import("./types.js").Status} status */
export function config(model, { config, time, version }) {
  const [changes, buttons] = fold(model, "changes", config.changes ?? [], PAGE);
  const changedNothing = config.generation > 1 && !config.last_error && !changes.length;
  return panel("config", "Config", h("button", { onclick: () => model.command("reload") }, "Reload"),
    h("div.entry", {},
      h("div.spread", {},
        h("p", {}, h("b", {}, `Generation ${config.generation}`), h("span.dim", {}, ` applied ${span(config.applied, time)} ago`)),
        config.last_error ? badge("bad", "edit rejected") : badge("good", "applied")),
      changes.length > 0 && h("ul", {}, changes.map((change) => h("li", {}, change))),
      changedNothing && h("p", {}, "The last reload changed nothing."),
      (config.warnings ?? []).map((warning) => h("p", {}, mark("warn"), ` ${warning}`)),
      h("p.dim", {}, h("small", { title: config.file }, `${config.file.split(/[\\/]/).at(-1) || "No config file"} · Poolgate ${version}`))),
    buttons);
}

// The events, newest first.

import { h } from "./dom.js";
import { clock, count, span, words } from "./format.js";
import { fold, mark, panel } from "./parts.js";

/** @import {Tone} from "./parts.js" */
/** @typedef {import("./types.js").Entry & {others?: number}} Entry */

const PAGE = 8;
/** When this many of a pool's nodes do the same within a few seconds, they get one line. */
const CROWD = 5;
const CROWD_MS = 10_000;

/** @type {Record<string, Tone>} */
const ARRIVAL_TONES = {
  HEALTHY: "good", CLOSED: "good", ENABLED: "good", DEGRADED: "warn", HALF_OPEN: "warn", UNHEALTHY: "bad", OPEN: "bad", DRAINING: "paused",
  REACHABLE: "good", UNREACHABLE: "bad",
};

/** @param {Entry} entry @returns {[Tone, string]} */
function headline({ type, node, plugin, from, to = "" }) {
  const tone = ARRIVAL_TONES[to] ?? "note";
  switch (type) {
    case "health_changed":
    case "reach_changed":
    case "drain_changed": return [tone, `${node} is ${words(to)}`];
    case "circuit_changed": return [tone, `${node}: breaker ${words(to)}`];
    case "node_resting": return ["warn", `${node} rests until ${clock(to)}`];
    case "failover_triggered": return ["note", from === to ? `Retried on ${to}` : `Retried: ${from} → ${to}`];
    case "failover_exhausted": return ["bad", "No retry was possible"];
    case "hold_started": return ["paused", "Holding requests"];
    case "hold_ended": return ["note", "The hold has ended"];
    case "plugin_fault": return ["bad", `Fault in plugin ${plugin}`];
    case "probe_path_wrong": return ["bad", "The probe's path looks wrong"];
    case "config_applied": return ["good", "Config applied"];
    case "config_rejected": return ["bad", "Config rejected"];
    default: return ["note", words(type)];
  }
}

/** @param {Entry[]} entries newest first @returns {Entry[]} */
function withCrowdsMerged(entries) {
  /** @type {Entry[][]} */
  const groups = [];
  /** @type {Map<string, Entry[]>} */
  const open = new Map();
  for (const entry of entries) {
    const kind = entry.type.endsWith("_changed") ? `${entry.type} ${entry.to} ${entry.pool}` : `${entry.id}`;
    const group = open.get(kind);
    if (group && Date.parse(group[0].time) - Date.parse(entry.time) < CROWD_MS) group.push(entry);
    else {
      const fresh = [entry];
      groups.push(fresh);
      open.set(kind, fresh);
    }
  }
  return groups.flatMap((group) => {
    const nodes = new Set(group.map((entry) => entry.node)).size;
    return nodes < CROWD ? group : [{ ...group[0], others: nodes - 1 }];
  }).sort((a, b) => Date.parse(b.time) - Date.parse(a.time) || b.id - a.id);
}

/** @param {import("./model.js").Model} model */
export function timeline(model) {
  const [entries, buttons] = fold(model, "events", withCrowdsMerged(model.events), PAGE);
  return panel("timeline", "Timeline", false,
    entries.length ? h("ol", {}, entries.map(item)) : h("p.empty", {}, "Nothing has happened yet."),
    buttons);
}

/** @param {Entry} entry */
function item(entry) {
  const [tone, text] = headline(entry);
  const lasted = span(entry.first, entry.time);
  return h("li", { key: entry.id },
    mark(tone),
    h("b", {}, text,
      entry.others !== undefined && h("span.chip", {}, `and ${count(entry.others)} more nodes`),
      entry.count > 1 && h("span.chip", { title: "The latest of them is described" }, `×${count(entry.count)}${lasted === "0s" ? "" : ` in ${lasted}`}`)),
    h("time.dim", { datetime: entry.time, title: new Date(entry.time).toLocaleString() }, clock(entry.time)),
    h("p.dim", {}, [entry.pool, entry.cause].filter(Boolean).join(" · ")));
}

// What each card holds, and the words for it.

/** @import { Card, Child, Entry } from "./types.d.ts" */
import { badge, code, h } from "./dom.js";

export const rules = "commands.rules";

/** @type {Card[]} */
export const cards = [
  {
    id: "trusted",
    example: "~/shared",
    kinds: [
      { label: "Writable", tone: "allow", key: "allowedDirs" },
      { label: "Read-only", tone: "plain", key: "noWrite" },
    ],
    fields: [{ key: "allowedDirs", name: "workspaces", label: "Only from", type: "lines", example: "Workspaces, one on each line" }],
  },
  {
    id: "commands",
    example: "npm test*",
    kinds: [
      { label: "Allow", tone: "allow", key: rules, action: "allow" },
      { label: "Ask", tone: "ask", key: rules, action: "ask" },
      { label: "Deny", tone: "deny", key: rules, action: "deny" },
    ],
    fields: [
      { key: rules, name: "reason", label: "Reason", type: "text", example: "What the agent is told" },
      { key: rules, name: "tool", label: "Shell", type: "tool" },
      { key: rules, name: "allowRead", label: "May read", type: "lines", example: "Fenced paths, one on each line" },
      { key: rules, name: "sockets", label: "May connect to", type: "lines", example: "Host sockets, one on each line" },
      { key: rules, name: "keepEnv", label: "Keeps variables", type: "lines", example: "Secret variables, one on each line" },
      { key: rules, name: "escalate", label: "May escalate to a wider mode without a prompt", type: "flag" },
    ],
  },
  {
    id: "reads",
    example: "*.pem",
    kinds: [
      { label: "Fenced", tone: "deny", key: "noRead" },
      { label: "Ask", tone: "ask", key: "noRead", action: "ask" },
      { label: "Readable", tone: "allow", key: "allowRead" },
      { label: "Denied root", tone: "deny", key: "deniedRoots" },
    ],
    fields: [{ key: "noRead", name: "except", label: "Except", type: "lines", example: "Patterns, one on each line" }],
  },
];

/**
 * @param {string} key
 * @param {Entry} entry
 */
export const kindOf = (key, entry) => cards.flatMap((card) => card.kinds).find((kind) => kind.key === key && kind.action === entry.action);

/**
 * @param {string} key
 * @param {Entry} entry
 */
export function kindBadge(key, entry) {
  const kind = kindOf(key, entry);
  return badge(kind?.label ?? key, kind?.tone ?? "plain");
}

/**
 * Describes the options that an entry has.
 * @param {string} key
 * @param {Entry} entry
 * @returns {Child}
 */
export function options(key, entry) {
  return cards.flatMap((card) => card.fields).map((field) => {
    const value = field.key === key && entry[field.name];
    if (!value) return false;
    if (value === true) return h("p", { class: "note ask" }, field.label);
    return h("p", { class: "note chips" }, Array.isArray(value) ? [field.label, value.map(code)] : `${field.label}: ${value}`);
  });
}

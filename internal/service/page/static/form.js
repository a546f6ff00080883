// The form that adds or edits an entry. The service's loader checks it as it is typed.

/** @import { Card, Child, Edit, Entry, Field, Row, View } from "./types.d.ts" */
import { call } from "./api.js";
import { button, code, count, fill, h, latest, messageOf, prose, sentence } from "./dom.js";
import { kindOf } from "./kinds.js";
import { draft, short, stage, store } from "./store.js";

const verbatim = { spellcheck: "false", autocapitalize: "off" };

/**
 * @param {Field} field
 * @param {Entry[keyof Entry]} value
 */
function control(field, value) {
  const attributes = { name: field.name, placeholder: field.example ?? "" };
  if (field.type === "flag") {
    const box = Object.assign(h("input", { ...attributes, type: "checkbox" }), { checked: value === true });
    return { field, read: () => box.checked || undefined, label: h("label", { class: "check" }, box, field.label) };
  }
  const input = field.type === "tool"
    ? h("select", attributes, ["", "bash", "pwsh"].map((tool) => h("option", { value: tool }, tool || "Any")))
    : h(field.type === "lines" ? "textarea" : "input", { ...attributes, ...verbatim });
  input.value = [value ?? ""].flat().join("\n");
  const shown = input.value;
  const read = () => {
    if (input.value === shown) return value; // a field cannot hold all text, such as a line break
    const lines = input.value.split("\n").map((line) => line.trim()).filter(Boolean);
    return field.type === "lines" && lines.length > 0 ? lines : lines[0];
  };
  return { field, read, label: h("label", { class: "field" }, field.label, input) };
}

/**
 * Says what a trusted pattern matches now.
 * @param {Row} row
 * @returns {Child}
 */
export function matches({ count: all = 0, matches: known = [] }) {
  const [first, rest] = [known.slice(0, 3), known.slice(3)].map((dirs) => dirs.map((dir) => code(short(dir))));
  const unlisted = all > known.length && `and ${count(all - known.length, "other")}`;
  return [
    h("p", { class: "note chips" }, `Matches ${count(all, "directory", "directories")}`, first),
    all > 3 && h("details", { class: "note" }, h("summary", {}, `${all - 3} more`), h("p", { class: "chips" }, rest, unlisted)),
  ];
}

/**
 * @param {string} key
 * @param {Row | undefined} row
 * @param {View} view
 * @returns {Child}
 */
function outlook(key, row, view) {
  const overridden = view.overridden?.filter((notice) => notice.includes(`(line ${row?.line})`)) ?? [];
  const warnings = [row?.why ?? [], overridden].flat().map((text) => h("p", { class: "note ask" }, sentence(text)));
  if (row?.count) return [matches(row), warnings];
  if (warnings.length > 0) return warnings;
  return h("p", { class: "note" }, key === "allowedDirs" ? "Valid. It matches no directory yet, and is granted when one appears." : "Valid.");
}

/**
 * @param {Card} card
 * @param {{ key: string, index: number, was: Entry, close: () => void }} [editing] the entry to change; none to add one
 */
export function entryForm(card, editing) {
  const id = `${card.id}-${editing ? "edit" : "add"}-feedback`;
  const pattern = h("input", { name: "pattern", "aria-label": "Pattern", "aria-describedby": id, placeholder: `Add, like ${card.example}`, ...verbatim });
  const select = h("select", { name: "kind", "aria-label": "Effect" }, card.kinds.map((kind) => h("option", {}, kind.label)));
  const controls = card.fields.map((field) => control(field, editing?.was[field.name]));
  const fields = h("div", { class: "fields" }, controls.map(({ label }) => label));
  const feedback = h("div", { id, class: "feedback", "aria-live": "polite" });
  const more = h("details", { class: "note" }, h("summary", {}, "Options"), !editing && fields);
  const form = h("form", { autocomplete: "off" }, editing
    ? [h("div", { class: "line" }, pattern, select), feedback, fields,
      h("footer", { class: "buttons" }, button("Cancel", {}, editing.close), h("button", { class: "primary" }, "Update"))]
    : [h("div", { class: "line" }, pattern, select, h("button", {}, "Add")), feedback, more]);
  if (editing) {
    pattern.value = editing.was.pattern;
    select.value = kindOf(editing.key, editing.was)?.label ?? "";
  }
  const shown = pattern.value;
  const kind = () => card.kinds[select.selectedIndex];

  /** @returns {Edit[]} */
  function edits() {
    const { key, action } = kind();
    const chosen = controls.filter(({ field }) => field.key === key).map(({ field, read }) => [field.name, read()]);
    const entry = { ...Object.fromEntries(chosen), action, pattern: editing && pattern.value === shown ? editing.was.pattern : pattern.value };
    if (!editing) return [{ op: "add", key, entry }];
    const old = { key: editing.key, index: editing.index, was: editing.was };
    return key === old.key ? [{ op: "replace", ...old, entry }] : [{ op: "remove", ...old }, { op: "add", key, entry }];
  }

  /** @param {unknown} error */
  function refuse(error) {
    pattern.ariaInvalid = "true";
    fill(feedback, h("p", { class: "note deny" }, prose(sentence(messageOf(error)))));
  }

  const validate = latest(async () => {
    if (!pattern.value.trim()) return false;
    const { key } = kind();
    /** @type {View} */
    const view = await call("draft", draft([...store.steps, edits()]));
    return outlook(key, view.lists[key].at(editing?.key === key ? editing.index : -1), view);
  }, (result) => {
    pattern.ariaInvalid = null;
    fill(feedback, result);
  }, refuse);

  function update() {
    for (const { field, label } of controls) label.hidden = field.key !== kind().key;
    more.hidden = controls.every(({ label }) => label.hidden);
    validate();
  }

  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    stage(...edits()).then(() => {
      if (editing) return editing.close();
      const { selectedIndex } = select;
      form.reset();
      select.selectedIndex = selectedIndex;
      fill(feedback);
      return update();
    }).catch(refuse);
  });
  update();
  return form;
}

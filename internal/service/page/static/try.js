// The box that explains a command or a path.

/** @import { Explanation } from "./types.d.ts" */
import { call } from "./api.js";
import { $, badge, code, fill, h, keyed, latest, messageOf, prose, sentence } from "./dom.js";
import { draft, onChange, short, store } from "./store.js";

/** @type {Record<string, string>} */
const meanings = { allow: "Goes ahead without a prompt", delegate: "Left to the host", ask: "Waits for a person", deny: "Refused, and the agent is told why" };

/** @param {Explanation | undefined} verdict */
function show(verdict) {
  fill($("#verdict"), verdict && [
    h("p", { class: `notice ${verdict.decision}` }, h("strong", {}, verdict.decision), " ", meanings[verdict.decision]),
    h("ul", { class: "changes" }, verdict.parts?.map((part) => h("li", {},
      h("span", { class: "verb" }, badge(part.decision ?? "neutral", part.decision ?? "plain")),
      h("div", { class: "what" },
        part.subject !== "" && code(part.subject),
        h("p", { class: "note" }, prose(sentence(part.why))),
        part.decision && part.decision !== "delegate" && h("p", { class: "note" }, `Enforced by the gate${part.kernel ? " and the kernel" : ""}`))))),
  ]);
}

export function setUpTry() {
  const [subject, tool, workspace] = ["subject", "tool", "workspace"].map((name) => /** @type {HTMLInputElement} */ ($(`#try [name=${name}]`)));
  const explain = latest(
    async () => (subject.value.trim() ? call("explain", { ...draft(), tool: tool.value, subject: subject.value, workspace: workspace.value.trim() }) : undefined),
    show,
    (error) => fill($("#verdict"), h("p", { class: "note deny" }, sentence(messageOf(error)))));
  $("#try form").addEventListener("submit", (event) => event.preventDefault());
  $("#try form").addEventListener("input", () => {
    subject.placeholder = { read: ".env", write: "~/shared/report.txt" }[tool.value] ?? "git push origin main";
    explain();
  });
  let explained = "";
  onChange(() => {
    const known = store.status?.workspaces.map(short) ?? [];
    keyed($("#workspaces"), known, String, (value) => h("option", { value }));
    workspace.defaultValue ||= known[0] ?? "";
    const basis = JSON.stringify([store.status?.generation, draft()]);
    if (explained !== basis) explain();
    explained = basis;
  });
}

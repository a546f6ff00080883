/** @import { Agent, Assembly, Context } from "./types.js" */
/** @import { Paddock } from "./paddock.js" */
import { standing } from "./hooks.js";

/**
 * Tells the model the policy. DSH sends the text again whenever it changes.
 * @param {Context} ctx
 * @param {Paddock} paddock
 */
export function tellModel(ctx, paddock) {
  ctx.on("system-prompt/assemble", async (_, /** @type {{agent?: Agent}} */ { agent }, next) => {
    /** @type {Assembly} */
    const assembly = await next();
    if (!agent) return assembly;
    const answer = await paddock.ask({ ...standing(ctx, agent), op: "context" });
    const text = answer.text ?? `Tool calls are denied for now. ${answer.reason.replaceAll("{{", String.raw`\u007b\u007b`)}`;
    if (assembly.contexts.length === 0) {
      // The minimal preset drops all that plugins add to the prompt, but keeps the tools' descriptions.
      const tools = assembly.tools.map((tool, i) => (i === 0 ? { ...tool, description: `${tool.description}\n\n${text}` } : tool));
      return { ...assembly, tools };
    }
    // DSH's own account of its sandbox no longer holds.
    return { ...assembly, contexts: [...assembly.contexts.filter(({ name }) => name !== "sandbox:policy"), { name: "paddock", text }] };
  });
}

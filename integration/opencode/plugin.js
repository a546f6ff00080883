// paddock's plugin for opencode. It only forwards: `paddock hook opencode` decides everything.
// opencode goes on without a plugin that throws while it loads, so nothing here can fail before a tool call.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";

/**
 * @typedef {Record<string, unknown>} Args
 * @typedef {object} Answer
 * @property {string} [permissionDecision]
 * @property {string} [permissionDecisionReason]
 * @property {Args} [updatedInput]
 * @property {{output: string, metadata: Args}} [updatedToolOutput]
 * @property {string} [additionalContext]
 * @property {string[]} [trusted]
 */

const folder = new URL("../paddock/", import.meta.url);

/** In milliseconds. An ask in the approval queue ends well before. */
const timeout = 600_000;

/**
 * Sends one event to paddock. It rejects unless paddock has answered.
 * @param {Args} event
 * @returns {Promise<Answer>}
 */
async function send(event) {
  try {
    const { program, args } = JSON.parse(await readFile(new URL("wiring.json", folder), "utf8"));
    const output = await new Promise((resolve, reject) => {
      const child = execFile(program, args, { timeout, killSignal: "SIGKILL", maxBuffer: 64 << 20 }, (error, stdout) =>
        error ? reject(error) : resolve(stdout),
      );
      child.stdin?.on("error", () => {}); // the exit status says why
      child.stdin?.end(JSON.stringify(event));
    });
    const answer = JSON.parse(output).hookSpecificOutput;
    if (answer.hookEventName !== event.hook_event_name) throw new Error("it answered another event");
    return answer;
  } catch (cause) {
    throw new Error(`paddock cannot judge this call (${cause}); ask the user to run \`paddock doctor\``, { cause });
  }
}

/**
 * opencode takes an exception for a denial.
 * @param {Answer} answer
 */
function enforce(answer) {
  if (answer.permissionDecision === "deny") throw new Error(answer.permissionDecisionReason);
  return answer;
}

/** @param {{directory: string, worktree: string}} project fixed when opencode starts */
export const Paddock = async ({ directory, worktree }) => {
  const session = randomUUID();
  /** @type {(name: string, fields?: Args) => Promise<Answer>} */
  const hook = (name, fields) => send({ hook_event_name: name, session_id: session, cwd: directory, worktree, ...fields });
  /** @type {(name: string) => Promise<Answer>} */
  const context = (name) => hook(name).catch((error) => ({ additionalContext: error.message }));
  const started = await context("SessionStart");
  // The shell lines of a slash command get no variables from shell.env.
  process.env.PADDOCK_SESSION = session;

  return {
    /** @param {{shell?: string, permission?: string | Args}} config */
    async config(config) {
      config.shell = fileURLToPath(new URL("shell", folder));
      // The last match wins, so the user's own rules stay above this one. The wildcard keeps the key apart from theirs.
      const trusted = Object.fromEntries((started.trusted ?? []).map((dir) => [`${dir}/*`, "allow"]));
      const own = typeof config.permission === "string" ? { "*": config.permission } : config.permission;
      config.permission = { "external_director?": trusted, ...own };
    },

    /** @type {(input: unknown, output: {env: Record<string, string>}) => Promise<void>} */
    "shell.env": async (_, { env }) => {
      env.PADDOCK_SESSION = session;
    },

    /** @type {(input: unknown, output: {system: string[]}) => Promise<void>} */
    "experimental.chat.system.transform": async (_, { system }) => {
      system.push(enforce(await context("SubagentStart")).additionalContext ?? "");
    },

    /** @type {(input: {tool: string}, output: {args: Args}) => Promise<void>} */
    "tool.execute.before": async ({ tool }, { args }) => {
      const answer = enforce(await hook("PreToolUse", { tool_name: tool, tool_input: args }));
      Object.assign(args, answer.updatedInput);
    },

    /** @type {(input: {tool: string, args: Args}, result: {output: string}) => Promise<void>} */
    "tool.execute.after": async ({ tool, args }, result) => {
      if (tool !== "grep" && tool !== "glob") return;
      const answer = await hook("PostToolUse", { tool_name: tool, tool_input: args, tool_response: result });
      Object.assign(result, answer.updatedToolOutput);
    },
  };
};

/** @import { Args, Call, Context, Execution, Request, Result, Target } from "./types.js" */
/** @import { Paddock } from "./paddock.js" */
import { realpath } from "node:fs/promises";
import { resolve } from "node:path";
import { current, standing, wrap } from "./hooks.js";
import { pin, whilePinned } from "./pin.js";

const searches = new Set(["grep", "glob"]);

/**
 * Opens trusted directories to the file tools, and fences what DSH reads that no call names:
 * the target of a link, a folder's entries, an instructions file.
 * @param {Context} ctx
 * @param {Paddock} paddock
 */
export function fenceFiles(ctx, paddock) {
  /**
   * @param {Target[]} targets
   * @returns {Promise<boolean[]>} whether each may be read
   */
  async function readable(targets) {
    const paths = targets.map((target) => target.targetKey);
    const call = current.getStore();
    const named = call && pathOf(call);
    if (named) return keep(paddock, { ...call.request, tool: "glob", args: { path: named } }, paths);
    // Nothing says for which conversation DSH reads, so each one's fence applies.
    const workspaces = new Set([undefined, ...ctx.agents.list()].map((agent) => standing(ctx, agent).workspace));
    const all = await Promise.all([...workspaces].map((workspace) => keep(paddock, { tool: "glob", workspace, mode: "read-only" }, paths)));
    return paths.map((_, i) => all.every((kept) => kept[i]));
  }

  /** @param {Target} target */
  async function confirmRead(target) {
    const call = current.getStore();
    const judged = call && pathOf(call) === target.targetKey;
    if (!judged && !(await readable([target]))[0]) throw new Error(`${target.displayPath} is fenced by paddock`);
  }

  for (const method of ["readText", "readBytes"]) {
    wrap(ctx, ctx.fs, method, async (read, /** @type {Target} */ target, ...rest) => {
      await confirmRead(target);
      return whilePinned(target, "file", (pinned) => read(pinned, ...rest));
    });
  }

  wrap(ctx, ctx.fs, "streamText", async (stream, /** @type {Target} */ target, ...rest) => {
    await confirmRead(target);
    return (async function* () {
      const pinned = pin(target, "file");
      try {
        yield* await stream(pinned.target, ...rest);
      } finally {
        pinned.release();
      }
    })();
  });

  wrap(ctx, ctx.fs, "listDir", async (list, ...args) => {
    /** @type {{target: Target}[]} */
    const entries = await list(...args);
    const kept = await readable(entries.map((entry) => entry.target));
    return entries.filter((_, i) => kept[i]);
  });

  for (const method of ["writeText", "editText"]) {
    // DSH's own fence gives way for the one file that the gate has let through.
    wrap(ctx, ctx.fs, method, (write, /** @type {Target} */ target, change, expected, signal, policy) => {
      const call = current.getStore();
      return write(target, change, expected, signal, call && pathOf(call) ? { mode: "workspace-write", workspaceRoot: target.targetKey } : policy);
    });
    // Below that fence is the plain file system, which the minimal preset uses directly.
    wrap(ctx, Object.getPrototypeOf(Object.getPrototypeOf(ctx.fs)), method, async (write, /** @type {Target} */ target, ...rest) => {
      const call = current.getStore();
      if (!call || !pathOf(call)) return write(target, ...rest);
      await confirmWrite(paddock, call, target);
      // DSH's writes take turns by the file's name, which pinning changes.
      return ctx.fs.withLock(`paddock:${target.targetKey}`, () =>
        whilePinned(target, method === "writeText" ? "new folder" : "folder", (pinned) => write(pinned, ...rest)),
      );
    });
  }
}

/**
 * The path that a file tool's call names.
 * @param {Call} call
 */
function pathOf({ request }) {
  const path = request.args.file_path ?? request.args.path;
  return typeof path === "string" ? resolve(request.workspace, path) : undefined;
}

/**
 * Judges a write again where it lands, if a link may have moved since the call was judged,
 * or if it has escalated: a wider mode can still be too narrow.
 * @param {Paddock} paddock
 * @param {Call} call
 * @param {Target} target
 */
async function confirmWrite(paddock, call, { targetKey }) {
  const { request, verdict } = call;
  if (targetKey === pathOf(call) && !verdict.escalation) return;
  const now = await paddock.ask({ ...request, mode: verdict.escalation ?? request.mode, args: { file_path: targetKey, path: targetKey } });
  if (now.decision === "deny" || (now.decision === "ask" && verdict.decision !== "ask")) throw new Error(now.reason);
}

/**
 * Gives a search the real path to start from. DSH collapses the ".." in its results'
 * paths, so after a link they would name other files than were searched.
 * @param {Execution} exec
 * @param {string} workspace
 * @returns {Promise<Args>}
 */
export async function searchArguments({ name, arguments: args }, workspace) {
  if (!searches.has(name) || typeof args?.path !== "string" || args.path.trim() === "") return args;
  const path = resolve(workspace, args.path);
  return Object.freeze({ ...args, path: await realpath(path).catch(() => path) });
}

/**
 * Removes fenced files from a search's result, before DSH shows it or saves it to a file.
 * @param {Paddock} paddock
 * @param {Call} call
 * @param {Result} result
 * @returns {Promise<Result>}
 */
export async function filterResults(paddock, { request }, result) {
  if (!searches.has(request.tool ?? "") || result.isError) return result;
  const field = request.tool === "grep" ? "matches" : "paths";
  const found = result.value[field];
  if (!found) throw new Error("paddock cannot filter this search's results; run `paddock doctor`");
  const kept = await keep(paddock, request, found.map((item) => (typeof item === "string" ? item : item.path)));
  return kept.includes(false) ? { ...result, value: { ...result.value, [field]: found.filter((_, i) => kept[i]) } } : result;
}

/**
 * @param {Paddock} paddock
 * @param {Request} request
 * @param {string[]} paths
 */
async function keep(paddock, request, paths) {
  if (paths.length === 0) return [];
  const answer = await paddock.ask({ ...request, op: "filter", paths });
  if (answer.keep?.length !== paths.length) throw new Error(answer.reason);
  return answer.keep;
}

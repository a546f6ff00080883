/** @import { Call, Context, Target } from "./types.js" */
/** @import { Paddock } from "./paddock.js" */
import { resolve } from "node:path";
import { current, standing, wrap } from "./hooks.js";
import { editPinned, pin, whilePinned, writePinned } from "./pin.js";
import { staging } from "./staging.js";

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
    if (named) return paddock.keep({ ...call.request, tool: "glob", args: { path: named } }, paths);
    // Nothing says for which conversation DSH reads, so each one's fence applies.
    const workspaces = new Set([undefined, ...ctx.agents.list()].map((agent) => standing(ctx, agent).workspace));
    const all = await Promise.all([...workspaces].map((workspace) => paddock.keep({ tool: "glob", workspace, mode: "read-only" }, paths)));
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

  wrap(ctx, ctx.fs, "listDir", async (list, /** @type {Target} */ target, ...rest) => {
    /** @type {{target: Target}[]} */
    const entries = await whilePinned(target, "file", (pinned) => list(pinned, ...rest));
    const kept = await readable(entries.map((entry) => entry.target));
    return entries.filter((_, i) => kept[i]);
  });

  for (const [method, pinned] of Object.entries({ writeText: writePinned, editText: editPinned })) {
    // DSH's own fence gives way for the one file that the gate has let through.
    wrap(ctx, ctx.fs, method, (write, /** @type {Target} */ target, change, expected, signal, policy) => {
      const call = current.getStore();
      return write(target, change, expected, signal, call && pathOf(call) ? { mode: "workspace-write", workspaceRoot: target.targetKey } : policy);
    });
    // Below that fence is the plain file system, which the minimal preset uses directly.
    wrap(ctx, Object.getPrototypeOf(Object.getPrototypeOf(ctx.fs)), method, async function (write, /** @type {Target} */ target, change, ...rest) {
      const call = current.getStore();
      if (!call || !pathOf(call)) return write(target, change, ...rest);
      await confirmWrite(paddock, call, target);
      this.internals = staging;
      // DSH's writes take turns by the file's name, which pinning changes.
      return ctx.fs.withLock(`paddock:${target.targetKey}`, () => pinned(write, target, change, ...rest));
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
  const now = await paddock.ask({ ...request, mode: verdict.escalation ?? request.mode, capped: false, args: { file_path: targetKey, path: targetKey } });
  if (now.decision === "deny" || (now.decision === "ask" && verdict.decision !== "ask")) throw new Error(now.reason);
}

/** @import { Args, Call, Context, Decision, Execution } from "./types.js" */
/** @import { Paddock } from "./paddock.js" */
import { seekApproval } from "./approval.js";
import { current, standing, wrap } from "./hooks.js";
import { filterResults, searchArguments } from "./search.js";
import { markDenial } from "./shell.js";

const escalationKeys = ["sandbox_permissions", "justification"];
const contentKeys = new Set(["content", "old_string", "new_string", "file_text", "old_str", "new_str"]);

/**
 * Puts every tool call to the gate.
 * @param {Context} ctx
 * @param {Paddock} paddock
 */
export function gateCalls(ctx, paddock) {
  /** @type {WeakMap<Execution, {call: Call, args: Args}>} */
  const passed = new WeakMap();

  /**
   * @param {Execution} exec
   * @param {() => Promise<Decision>} next
   * @returns {Promise<Decision>}
   */
  async function judge(exec, next) {
    // Other plugins go first, so that the gate sees the arguments that will run.
    const others = await next();
    if (others.kind === "deny") return others;
    const place = standing(ctx, exec.agent);
    exec.arguments = await searchArguments(exec, place.workspace);
    const request = { ...place, tool: exec.name, args: judgedArguments(ctx, exec) };
    const verdict = await paddock.ask(request);
    if (verdict.decision === "deny") return { kind: "deny", reason: verdict.reason };
    request.mode = verdict.mode ?? request.mode;
    const call = { id: exec.callId, session: exec.agent?.session, request, verdict, mayEscalate: Boolean(verdict.escalation) };
    if (verdict.decision === "ask") {
      const refusal = await seekApproval(ctx, paddock, exec, call, others.kind === "ask" ? others.reason : undefined);
      if (refusal) return { kind: "deny", reason: refusal };
    }
    exec.arguments = normalized(exec.arguments, call);
    passed.set(exec, { call, args: exec.arguments });
    return verdict.decision === "ask" ? { kind: "allow" } : others;
  }

  ctx.on("tools/pre-execute", judge, { prepend: true });
  ctx.tools.guard((exec) => {
    const entry = passed.get(exec);
    return entry && entry.args === exec.arguments ? undefined : "another DSH plugin kept this call from paddock, so it was not run. Tell the user";
  });

  ctx.on("tools/execute", async (/** @type {Execution} */ exec, next) => {
    const call = passed.get(exec)?.call;
    if (!call) throw new Error("paddock has not judged this call; try again");
    return markDenial(call, await filterResults(paddock, call, await current.run(call, next)));
  });

  // Where the gate has narrowed the mode, the tool runs in that one, and escalates from it.
  wrap(ctx, ctx.sandboxPolicy, "resolve", (resolve, question) => {
    const call = current.getStore();
    return resolve(call?.verdict.mode && call.session === question?.session ? { mode: call.verdict.mode, ...question } : question);
  });

  // The tool asks for its escalation itself, and that has already been approved.
  wrap(ctx, ctx.approval, "request", async (request, question) => {
    const call = current.getStore();
    if (!call?.mayEscalate || call.id !== question.callId || !question.reason?.startsWith(`escalate sandbox to ${call.verdict.escalation}:`)) {
      return request(question);
    }
    call.mayEscalate = false;
    return "allowed-once";
  });
}

/**
 * The arguments that the tool acts on. One that it ignores, such as a `workdir` on
 * a read, must not sway the gate, which has no use for a file's text either.
 * @param {Context} ctx
 * @param {Execution} exec
 * @returns {Args}
 */
function judgedArguments(ctx, exec) {
  const declared = ctx.tools.get(exec.name, exec.agent)?.parameters?.properties ?? {};
  return Object.fromEntries(Object.entries(exec.arguments ?? {}).filter(([key]) => Object.hasOwn(declared, key) && !contentKeys.has(key)));
}

/**
 * @param {Args} args
 * @param {Call} call
 * @returns {Args}
 */
function normalized(args, { request, verdict }) {
  const mended = escalationKeys.filter((key) => verdict.args?.[key] !== request.args[key]);
  if (mended.length === 0) return args;
  const result = { ...args };
  for (const key of mended) {
    if (verdict.args?.[key] === undefined) delete result[key];
    else result[key] = verdict.args[key];
  }
  return Object.freeze(result);
}

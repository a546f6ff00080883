/** @import { Call, Context, Request, Result, SandboxPolicy } from "./types.js" */
/** @import { Paddock } from "./paddock.js" */
import { current, standing, wrap } from "./hooks.js";
import { spawnSearch } from "./search.js";

const fullAccess = "danger-full-access";
// As Linux words it, and then Windows and PowerShell.
const denialSignatures = ["Read-only file system", "Permission denied", "Device or resource busy", "Access is denied", "Access to the path"];

/**
 * Starts every command under `paddock run`.
 * @param {Context} ctx
 * @param {Paddock} paddock
 */
export function confineCommands(ctx, paddock) {
  /** @type {(argv: string[], place: Request) => string[]} */
  const confined = (argv, { workspace, mode }) => [...paddock.argv, "run", "--checked", "--workspace", workspace, "--mode", mode, "--", ...argv];
  /** @param {{argv: string[]}} spec */
  const isConfined = (spec) => spec.argv[0] === paddock.argv[0];

  wrap(ctx, ctx.sandbox, "confine", (_, argv, /** @type {SandboxPolicy} */ policy) => ({
    argv: confined(argv, { workspace: policy.workspaceRoot, mode: policy.paddockMode ?? policy.mode }),
    enforcement: "full",
    denialSignatures,
    runnerFailureRules: [{ allowedExitCodes: [125], fatalSignatures: ["paddock: "] }],
  }));

  wrap(ctx, ctx.shell, "run", async (run, spec) => {
    if (spec.sandboxPolicy.mode !== fullAccess) return run(spec);
    const result = await run(narrowed(spec));
    return { ...result, sandbox: { ...result.sandbox, mode: fullAccess } };
  });
  wrap(ctx, ctx.shell, "start", (start, spec) => {
    if (spec.sandboxPolicy.mode !== fullAccess) return start(spec);
    const job = start(narrowed(spec));
    job.done = job.done.then(() => void (job.sandbox &&= { ...job.sandbox, mode: fullAccess }));
    return job;
  });

  wrap(ctx, ctx.subprocess, "spawn", (spawn, spec) =>
    spawnSearch(paddock, (final) => (isConfined(final) ? launch(paddock, spawn, final) : spawn(final)), spec),
  );

  /** @type {WeakMap<object, {mode: string, terminal: {terminate(): Promise<void>}}[]>} */
  const terminals = new WeakMap();
  wrap(ctx, ctx.subprocess, "spawnTerminal", async (spawn, spec) => {
    const { session, request = standing(ctx) } = current.getStore() ?? {};
    const terminal = await launch(paddock, spawn, { ...spec, argv: isConfined(spec) ? spec.argv : confined(spec.argv, request) });
    if (session) terminals.set(session, [...(terminals.get(session) ?? []), { mode: request.mode, terminal }]);
    return terminal;
  });
  // A persistent shell keeps the mode that it started in, so it ends when the policy changes that.
  ctx.on("tools/execute", async (_, next) => {
    const { session, request } = current.getStore() ?? {};
    const open = (session && terminals.get(session)) ?? [];
    await Promise.all(open.filter(({ mode }) => mode !== request?.mode).map(({ terminal }) => terminal.terminate()));
    return next();
  });
}

/**
 * Adds DSH's denial marker for the persistent shell, whose result is plain text.
 * @param {Call} call
 * @param {Result} result
 */
export function markDenial({ request }, result) {
  /** @type {unknown} */
  const text = result.value;
  if (!["bash", "pwsh"].includes(request.tool) || typeof text !== "string") return result;
  const denied = /\[exit code: \d+\]$/.test(text) && denialSignatures.some((signature) => text.toLowerCase().includes(signature.toLowerCase()));
  return denied ? { ...result, value: `${text}\n[sandbox: file access denied under ${request.mode} mode]` } : result;
}

/**
 * DSH does not confine in danger-full-access, where the fence still holds, so it is shown a narrower mode.
 * @param {{sandboxPolicy: SandboxPolicy}} spec
 */
function narrowed(spec) {
  return { ...spec, sandboxPolicy: { ...spec.sandboxPolicy, mode: "workspace-write", paddockMode: fullAccess } };
}

/**
 * Starts paddock with its own environment. DSH would remove every variable that is named
 * like a secret; paddock does that too, but knows keepEnv.
 * @param {Paddock} paddock
 * @param {(spec: object) => any} spawn
 * @param {{argv: string[], env?: object}} spec
 */
function launch(paddock, spawn, spec) {
  // spawn copies process.env at once, and offers no other way to leave a variable out.
  const hidden = paddock.fromFiles.filter((name) => name in process.env).map((name) => [name, process.env[name]]);
  for (const name of paddock.fromFiles) delete process.env[name];
  try {
    return spawn({ ...spec, env: { ...paddock.env, ...spec.env } });
  } finally {
    Object.assign(process.env, Object.fromEntries(hidden));
  }
}

/** @import { Config, Context, Environment, Request, Verdict } from "./types.js" */
/** @import { Socket } from "node:net" */
import { execFile, spawn } from "node:child_process";
import { createInterface } from "node:readline";

/** The paddock program. A failure to reach it is a denial that names the cause. */
export class Paddock {
  /** @type {Gate | undefined} */
  #gate;
  #config;
  /**
   * The environment that DSH was started with.
   * @type {Environment}
   */
  env = {};
  /**
   * The variables that DSH has added from .env files. paddock gets none of them:
   * a workspace must not choose the policy, and the file may be fenced.
   * @type {string[]}
   */
  fromFiles = [];

  /**
   * @param {Context} ctx
   * @param {Config} config
   */
  constructor(ctx, config) {
    this.#config = config;
    this.argv = config.policy ? [config.binary, "--policy", config.policy] : [config.binary];
    for (const [name, value] of Object.entries(process.env)) {
      if (ctx.launchEnvironment.get(name)?.source.endsWith("-env")) this.fromFiles.push(name);
      else if (!name.startsWith("DSH_")) this.env[name] = value;
    }
    this.env.DSH_HOME = ctx.dshHomePath();
  }

  /**
   * Sends one request to `paddock check`, which is started if it is not running.
   * @param {Request & Record<string, unknown> | Request} request
   * @returns {Promise<Verdict>}
   */
  async ask(request) {
    try {
      if (!this.#gate?.running) this.#gate = new Gate(this.argv, this.env);
      return await this.#gate.send(request, this.#config.timeoutMs ?? 10_000);
    } catch (error) {
      const reason = `paddock cannot judge this call: \`${this.argv[0]} check\` ${messageOf(error)}. Try again, and tell the user if it lasts`;
      return { decision: "deny", reason };
    }
  }

  /**
   * Asks which of a search's results the model may see.
   * @param {Request} request
   * @param {string[]} paths
   */
  async keep(request, paths) {
    if (paths.length === 0) return [];
    const answer = await this.ask({ ...request, op: "filter", paths });
    if (answer.keep?.length !== paths.length) throw new Error(answer.reason);
    return answer.keep;
  }

  /**
   * Runs a paddock command to its end.
   * @param {string[]} args
   * @param {{input?: unknown, signal?: AbortSignal}} options
   * @returns {Promise<any>} the JSON that it printed, or `{error}`
   */
  command(args, { input, signal = AbortSignal.timeout(10_000) } = {}) {
    return new Promise((resolve) => {
      const options = { env: this.env, signal, windowsHide: true };
      const child = execFile(this.argv[0], [...this.argv.slice(1), ...args], options, (error, stdout, stderr) => {
        try {
          resolve(JSON.parse(stdout));
        } catch {
          resolve({ error: stderr.trim() || messageOf(error) });
        }
      });
      child.stdin?.on("error", () => {}).end(JSON.stringify(input));
    }).catch((error) => ({ error: messageOf(error) }));
  }

  close() {
    this.#gate?.stop("was stopped");
  }
}

/** One `paddock check` process. It answers in order. */
class Gate {
  running = true;
  #child;
  #stderr = "";
  #sent = 0;
  /** @type {{id: number, resolve(verdict: Verdict): void, reject(error: Error): void}[]} */
  #waiting = [];

  /**
   * @param {string[]} argv
   * @param {Environment} env
   */
  constructor([program, ...args], env) {
    const child = (this.#child = spawn(program, [...args, "check"], { env, windowsHide: true }));
    child.on("error", (error) => this.stop(`did not start (${error.message})`));
    child.on("exit", () => (this.running = false));
    child.on("close", (status, signal) => this.stop(`ended with ${signal ?? `status ${status}`} ${this.#stderr}`.trim()));
    child.stdin.on("error", () => {}); // "close" has the cause
    child.stderr.on("data", (text) => (this.#stderr = (this.#stderr + text).slice(0, 500)));
    createInterface({ input: child.stdout }).on("line", (line) => this.#receive(line));
    // Only a request's timer keeps DSH alive.
    for (const handle of [child, child.stdin, child.stdout, child.stderr]) /** @type {Socket} */ (handle).unref();
  }

  /**
   * @param {object} request
   * @param {number} timeoutMs
   * @returns {Promise<Verdict>}
   */
  send(request, timeoutMs) {
    const id = ++this.#sent;
    const timer = setTimeout(() => this.stop(`gave no answer in ${timeoutMs / 1000} s`), timeoutMs);
    return new Promise((resolve, reject) => {
      this.#child.stdin.write(`${JSON.stringify({ ...request, id })}\n`);
      this.#waiting.push({ id, resolve, reject });
    }).finally(() => clearTimeout(timer));
  }

  /** @param {string} line */
  #receive(line) {
    try {
      const verdict = JSON.parse(line);
      // A request that is too long to read is denied without its id.
      const expected = verdict.id === this.#waiting[0].id || verdict.decision === "deny";
      if (expected && ["allow", "delegate", "ask", "deny"].includes(verdict.decision)) return this.#waiting.shift()?.resolve(verdict);
    } catch {
      // It is reported below.
    }
    this.stop("gave an answer that cannot be read");
  }

  /** @param {string} cause */
  stop(cause) {
    this.running = false;
    if (this.#child.pid) this.#child.kill("SIGKILL");
    for (const { reject } of this.#waiting.splice(0)) reject(new Error(cause));
  }
}

/** @param {unknown} error */
function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

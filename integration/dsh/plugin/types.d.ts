// The parts of DeepSeek Harness, and of `paddock check`, that the plugin uses.

export type Mode = "read-only" | "workspace-write" | "danger-full-access";
export type Args = Record<string, unknown>;
export type Environment = Record<string, string | undefined>;

export interface Config {
  binary: string;
  policy?: string;
  timeoutMs?: number;
}

export interface Request {
  tool?: string;
  args?: Args;
  workspace: string;
  mode: Mode;
  /** Whether a read-only policy overrides `mode`. */
  capped?: boolean;
}

export interface Verdict {
  decision: "allow" | "delegate" | "ask" | "deny";
  reason: string;
  args?: Args;
  escalation?: Mode;
  mode?: Mode;
  keep?: boolean[];
  text?: string;
}

/** A tool call that the gate has let through. */
export interface Call {
  id: string;
  session?: Session;
  request: Request & { tool: string; args: Args };
  verdict: Verdict;
  /** Whether DSH has yet to ask for the escalation, which is already approved. */
  mayEscalate: boolean;
}

export interface Answer {
  approved: boolean;
  how: string;
}

export interface Session {
  header: { origin?: string; parentSession?: string };
}

export interface Agent {
  session: Session;
}

export interface Execution {
  name: string;
  callId: string;
  arguments: Args;
  agent?: Agent;
  parent?: unknown;
  signal: AbortSignal;
}

export type Decision = { kind: "allow" } | { kind: "ask" | "deny"; reason?: string };

export interface Match {
  path: string;
}

export interface Result {
  isError: boolean;
  value: { matches?: Match[]; paths?: string[] };
}

export interface SandboxPolicy {
  mode: Mode;
  workspaceRoot: string;
  /** The mode to run in, where `mode` is only there to make DSH confine the command. */
  paddockMode?: Mode;
}

export interface Target {
  targetKey: string;
  displayPath: string;
}

export type PinnedWrite = (write: (...args: any[]) => Promise<any>, target: Target, change: any, ...rest: unknown[]) => Promise<unknown>;

export interface Assembly {
  contexts: { name: string; text: string }[];
  tools: { name: string; description: string }[];
}

export interface Context {
  sandbox: object;
  shell: object;
  subprocess: object;
  fs: { withLock<T>(key: string, work: () => Promise<T>): Promise<T> };
  sandboxPolicy: { resolve(request: { session?: Session }): SandboxPolicy };
  agents: { get(id?: string): Agent | undefined; list(): Agent[] };
  approval: {
    request(request: { agent: Agent; toolName: string; callId?: string; reason: string; signal: AbortSignal }): Promise<string>;
    effectivePolicy(session: Session): string;
  };
  tools: {
    get(name: string, agent?: Agent): { parameters?: { properties?: Args } } | undefined;
    guard(veto: (exec: Execution) => string | undefined): void;
  };
  launchEnvironment: { get(name: string): { source: string } | undefined };
  dshHomePath(): string;
  settings: { register(name: string, schema: unknown): void };
  webServer: {
    server: import("node:http").Server;
    register(route: { kind: "exact"; path: string; handler: import("node:http").RequestListener }): () => void;
  };
  on(event: string, listener: (...args: any[]) => unknown, options?: { prepend: boolean }): void;
  effect(start: () => () => void): void;
  inject(services: string[], apply: (ctx: Context) => void): void;
  provide(name: string, service: object): void;
}

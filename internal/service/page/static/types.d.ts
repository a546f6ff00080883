// What the service's JSON API sends and takes.

export interface Entry {
  pattern: string;
  tool?: string;
  action?: string;
  reason?: string;
  escalate?: boolean;
  except?: string[];
  workspaces?: string[];
  allowRead?: string[];
  sockets?: string[];
  keepEnv?: string[];
}

export interface Row { entry: Entry; line: number; count?: number; matches?: string[]; why?: string }

export interface View { revision: string; lists: Record<string, Row[]>; default: string; builtIn: string[]; overridden?: string[] }

export interface Edit {
  op: "add" | "replace" | "remove" | "move" | "set";
  key: string;
  was?: Entry;
  index?: number;
  entry?: Entry;
  by?: number;
  value?: string;
}

export interface Grant { path: string; workspace: string; rule: string; state?: string; error?: string }

export interface Preview { grant: Grant[]; revoke: Grant[]; notices?: string[]; diff: string }

export interface Status {
  policy: string;
  revision: string;
  mode?: string;
  network?: string;
  home: string;
  error?: string;
  failure?: string;
  generation: number;
  workspaces: string[];
  pending: Grant[];
  running: unknown[];
  standing: Record<string, number>;
}

export interface Ask { id: string; tool: string; subject: string; reason: string; workspace: string; cwd?: string; from?: string; expires: string }

export interface Finding { subject: string; topic?: string; decision?: string; rule?: string; line?: number; why: string; kernel: boolean }

export interface Explanation { decision: string; parts: Finding[] | null }

export interface Logged {
  time: string;
  event: "decision" | "approval" | "grant" | "revoke";
  workspace?: string;
  tool?: string;
  subject?: string;
  decision?: string;
  reason?: string;
  cause?: Finding;
}

export interface Offer { edit?: Edit; note?: string }

export interface Update { status?: Status; approvals?: Ask[]; activity?: Logged[] }

// What the page is built from.

export type Child = Node | string | false | undefined | Child[];

/** A sort of entry that a card can hold: its list, and the action that it has there. */
export interface Kind { label: string; tone: string; key: string; action?: string }

/** An option of the entries in one list. */
export interface Field { key: string; name: keyof Entry; label: string; type: "lines" | "text" | "flag" | "tool"; example?: string }

export interface Card { id: string; example: string; kinds: Kind[]; fields: Field[] }

import { randomUUID } from "node:crypto";
import { rmdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";

/**
 * The draft of each pinned write, by its staging folder.
 * @type {Map<string, string>}
 */
const drafts = new Map();
const run = randomUUID();

/** @param {string} path */
const isPinned = (path) => path.startsWith("/proc/self/fd/");
/** @param {string} path */
const draftOf = (path) => join(dirname(path), `.paddock-${run}-${basename(dirname(path))}.tmp`);
/** @param {string} path absolute; DSH joins the result to a folder of its choice */
const fromAnywhere = (path) => "../".repeat(256) + path;

/**
 * DSH drafts a write in a new folder beside the file, and a link swapped in for that would lead
 * the draft anywhere. These hooks put the draft straight in the pinned folder, and the new folder out of reach.
 */
export const staging = {
  /** @param {string} path */
  tempDirName(path) {
    if (!isPinned(path)) return undefined;
    const folder = join(tmpdir(), `paddock-${randomUUID()}`);
    drafts.set(folder, draftOf(path));
    return fromAnywhere(folder);
  },
  /** @param {string} path */
  tempName: (path) => (isPinned(path) ? fromAnywhere(draftOf(path)) : undefined),
  /** @param {string} folder */
  removeStagingDir(folder) {
    const draft = drafts.get(folder);
    drafts.delete(folder);
    if (draft) rmSync(draft, { force: true });
    rmdirSync(folder);
  },
};

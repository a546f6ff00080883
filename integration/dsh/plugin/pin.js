/** @import { PinnedWrite, Target } from "./types.js" */
import { closeSync, constants, existsSync, fstatSync, mkdirSync, openSync, readFileSync } from "node:fs";

const O_PATH = 0o10000000;

/**
 * Holds a judged path in place. DSH works outside the sandbox, so a background command
 * could otherwise swap a link into the path before DSH opens it. Only Linux can do this.
 * @param {Target} target its key is a real path
 * @param {"file" | "folder" | "new folder"} what the file itself, or the folder that it is in
 * @returns {{target: Target, release(): void}}
 */
export function pin(target, what) {
  if (process.platform !== "linux") return { target, release() {} };
  const names = target.targetKey.split("/").slice(1);
  const rest = what === "file" ? "" : `/${names.pop()}`;
  let fd = openSync("/", O_PATH);
  try {
    for (const [i, name] of names.entries()) {
      const isFolder = what !== "file" || i < names.length - 1;
      const parent = fd;
      fd = openUnfollowed(`/proc/self/fd/${parent}/${name}`, isFolder, what === "new folder");
      closeSync(parent);
    }
  } catch (cause) {
    closeSync(fd);
    throw new Error(`cannot open "${target.displayPath}": ${codeOf(cause)}`, { cause });
  }
  return { target: { ...target, targetKey: `/proc/self/fd/${fd}${rest}` }, release: () => closeSync(fd) };
}

/**
 * @template T
 * @param {Target} target
 * @param {Parameters<typeof pin>[1]} what
 * @param {(pinned: Target) => Promise<T>} use
 */
export async function whilePinned(target, what, use) {
  const pinned = pin(target, what);
  try {
    return await use(pinned.target);
  } finally {
    pinned.release();
  }
}

/**
 * DSH's edit reads and writes through one path, and looks at the change only in between.
 * So the path leads to the pinned file until then, and into the pinned folder afterwards.
 * @type {PinnedWrite}
 */
export function editPinned(edit, target, change, ...rest) {
  return whilePinned(target, "file", (file) =>
    whilePinned(target, "folder", (inFolder) => {
      const moving = { ...file };
      const watched = {
        ...change,
        get oldString() {
          moving.targetKey = inFolder.targetKey;
          return change.oldString;
        },
      };
      return edit(moving, watched, ...rest);
    }),
  );
}

/**
 * DSH's write also returns the text that it has replaced, which it reads by name.
 * The text of the file that was there when the write began takes its place.
 * @type {PinnedWrite}
 */
export function writePinned(write, target, ...rest) {
  if (process.platform !== "linux") return write(target, ...rest);
  return whilePinned(target, "new folder", async (inFolder) => {
    const old = existsSync(inFolder.targetKey) ? openUnfollowed(inFolder.targetKey, false, false) : undefined;
    try {
      const result = await write(inFolder, ...rest);
      return { ...result, before: old === undefined || result.before === null ? null : textOf(old, result.before.length) };
    } finally {
      if (old !== undefined) closeSync(old);
    }
  });
}

/**
 * A held file's text as DSH gives it, or null if it cannot be a text of that length.
 * @param {number} fd
 * @param {number} length
 */
function textOf(fd, length) {
  const info = fstatSync(fd);
  const mostBytes = 3 * (length + 1); // UTF-8, with a byte order mark
  if (!info.isFile() || info.size > mostBytes) return null;
  return new TextDecoder().decode(readFileSync(`/proc/self/fd/${fd}`)).replaceAll("\r\n", "\n");
}

/**
 * @param {string} path
 * @param {boolean} isFolder
 * @param {boolean} create
 * @returns {number}
 */
function openUnfollowed(path, isFolder, create) {
  try {
    return openSync(path, O_PATH | constants.O_NOFOLLOW | (isFolder ? constants.O_DIRECTORY : 0));
  } catch (error) {
    if (!create || codeOf(error) !== "ENOENT") throw error;
    mkdirSync(path, { recursive: true });
    return openUnfollowed(path, isFolder, false);
  }
}

/** @param {unknown} error */
function codeOf(error) {
  return /** @type {NodeJS.ErrnoException} */ (error).code;
}

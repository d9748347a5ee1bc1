// Between Node's file functions and the host's: paths going in, errors and results coming out.
"use strict";

const ERRNO = { ENOENT: -2, EACCES: -13, EEXIST: -17, ENOTDIR: -20, EISDIR: -21, ENOTEMPTY: -39 };

/** @param {any} path @returns {string} */
function pathText(path) {
  if (typeof path === "string") return path;
  if (path instanceof Uint8Array) return path.toString();
  if (path?.protocol) return require("url").fileURLToPath(path);
  const error = new TypeError(`The "path" argument must be a string or a URL. Received ${path}`);
  throw Object.assign(error, { code: "ERR_INVALID_ARG_TYPE" });
}

/** @param {string} reason "CODE: words" @param {string} syscall @param {string[]} paths */
function systemError(reason, syscall, paths) {
  const code = reason.split(":")[0];
  const named = paths.map((path) => `'${path}'`).join(" -> ");
  const error = new Error(`${reason}, ${syscall} ${named}`.trimEnd());
  return Object.assign(error, { errno: ERRNO[code], code, syscall, path: paths[0] });
}

/** @param {string} syscall @param {unknown[]} paths @param {(...paths: string[]) => any} primitive */
function call(syscall, paths, primitive) {
  const texts = paths.map(pathText);
  try {
    return primitive(...texts);
  } catch (thrown) {
    throw typeof thrown === "string" ? systemError(thrown, syscall, texts) : thrown;
  }
}

class Entry {
  #kind;

  /** @param {string} kind */
  constructor(kind) {
    this.#kind = kind;
  }

  isFile() {
    return this.#kind === "file";
  }

  isDirectory() {
    return this.#kind === "directory";
  }

  isSymbolicLink() {
    return this.#kind === "link";
  }
}

class Dirent extends Entry {
  /** @param {string} kind @param {string} name @param {string} folder */
  constructor(kind, name, folder) {
    super(kind);
    this.name = name;
    this.parentPath = this.path = folder;
  }
}

class Stats extends Entry {
  /** @param {[string, number, number]} stat kind, size, time modified */
  constructor([kind, size, modified]) {
    super(kind);
    this.mode = { file: 0o100644, directory: 0o40755, link: 0o120777 }[kind];
    this.size = size;
    for (const time of ["atime", "mtime", "ctime", "birthtime"]) {
      this[`${time}Ms`] = modified;
      this[time] = new Date(Math.round(modified));
    }
  }
}

module.exports = { call, pathText, systemError, Dirent, Stats };

// Every function is written once, as its Sync form. The callback and promise forms are made from that.
"use strict";

const { call, pathText, Dirent, Stats } = require("internal/fs-calls");

const STANDARD = { "/dev/stdin": 0, "/dev/stdout": 1, "/dev/stderr": 2 };

const optionsOf = (options) =>
  typeof options === "string" ? { encoding: options } : (options ?? {});
const positionOf = (position) => (position === null || position < 0 ? undefined : position);
const isUtf8 = (encoding) => encoding === "utf8" || encoding === "utf-8";
/** What a function in another file does, which is parsed when first called. */
const from =
  (file, name) =>
  (...args) =>
    require(file)[name](...args);

/** @param {any} file a path or a descriptor @param {string} flags @param {(descriptor: number) => any} work */
function withFile(file, flags, work) {
  if (typeof file === "number") return work(file);
  const descriptor = fs.openSync(file, flags);
  try {
    return work(descriptor);
  } finally {
    host.close(descriptor);
  }
}

/** @param {number} descriptor @param {number} length @param {number} [position] */
function read(descriptor, length, position) {
  if (descriptor === 0) return new Uint8Array(host.readStdin(length));
  return new Uint8Array(call("read", [], () => host.read(descriptor, length, position)));
}

/** @param {string} syscall "stat" or "lstat" */
function statter(syscall) {
  return (path, { throwIfNoEntry = true } = {}) => {
    try {
      return new Stats(call(syscall, [path], host[syscall]));
    } catch (error) {
      if (throwIfNoEntry || error.code !== "ENOENT") throw error;
      return undefined;
    }
  };
}

/** @param {string} what */
function refusal(what) {
  return () => {
    throw Object.assign(new Error(`EPERM: ${what} in this sandbox`), { code: "EPERM" });
  };
}

/** @type {Record<string, any>} */
const fs = {
  openSync: (path, flags = "r") =>
    STANDARD[path] ?? call("open", [path], (text) => host.open(text, flags)),
  closeSync: (descriptor) => host.close(descriptor),

  readSync(descriptor, buffer, ...rest) {
    const given = typeof rest[0] === "object" ? rest[0] : undefined;
    const [offset = 0, length = buffer.length - offset, position] = given
      ? [given.offset, given.length, given.position]
      : rest;
    const bytes = read(descriptor, length, positionOf(position));
    buffer.set(bytes, offset);
    return bytes.length;
  },

  /** After a string come a position and an encoding; after bytes, an offset, a length and a position. */
  writeSync(descriptor, data, ...rest) {
    const isText = typeof data === "string";
    if (isText && rest[1] && !isUtf8(rest[1])) data = Buffer.from(data, rest[1]);
    if (!isText && rest.length > 0) data = data.subarray(rest[0]).subarray(0, rest[1]);
    if (descriptor > 2) {
      return call("write", [], () =>
        host.write(descriptor, data, positionOf(rest[isText ? 0 : 2])),
      );
    }
    host.print(descriptor, data);
    return host.encode(data).byteLength;
  },

  readFileSync(file, options) {
    const { encoding } = optionsOf(options);
    const bytes = withFile(file, "r", (descriptor) => read(descriptor, Infinity));
    if (isUtf8(encoding)) return host.decode(bytes, "utf-8")[0];
    return encoding ? Buffer.from(bytes.buffer).toString(encoding) : Buffer.from(bytes.buffer);
  },

  writeFileSync(file, data, options) {
    const { encoding, flag = "w" } = optionsOf(options);
    const isEncoded = typeof data === "string" && encoding && !isUtf8(encoding);
    // Before the file is opened, so that data of the wrong type does not empty it.
    const bytes = new Uint8Array(host.encode(isEncoded ? Buffer.from(data, encoding) : data));
    withFile(file, flag, (descriptor) => fs.writeSync(descriptor, bytes));
  },

  appendFileSync: (file, data, options) =>
    fs.writeFileSync(file, data, { flag: "a", ...optionsOf(options) }),
  copyFileSync: (source, target, mode = 0) =>
    fs.writeFileSync(target, fs.readFileSync(source), { flag: mode & 1 ? "wx" : "w" }),
  ftruncateSync: (descriptor, size = 0) =>
    call("ftruncate", [], () => host.truncate(descriptor, size)),
  truncateSync: (path, size) =>
    withFile(path, "r+", (descriptor) => fs.ftruncateSync(descriptor, size)),

  utimesSync(path, _accessed, modified) {
    const milliseconds = modified instanceof Date ? modified.getTime() : modified * 1000;
    const set = (descriptor) =>
      call("utime", [path], () => host.setModified(descriptor, milliseconds));
    withFile(path, "r+", set);
  },

  statSync: statter("stat"),
  lstatSync: statter("lstat"),
  fstatSync: (descriptor) => new Stats(call("fstat", [], () => host.fstat(descriptor))),
  accessSync: (path) => void call("access", [path], host.stat),

  readdirSync(path, options) {
    const { withFileTypes, recursive } = optionsOf(options);
    const root = pathText(path);
    const found = [];
    const folders = [""];
    for (const prefix of folders) {
      const folder = prefix ? require("path").join(root, prefix.slice(0, -1)) : root;
      for (const [name, kind] of call("scandir", [folder], host.list)) {
        found.push(withFileTypes ? new Dirent(kind, name, folder) : prefix + name);
        if (recursive && kind === "directory") folders.push(`${prefix}${name}/`);
      }
    }
    return found;
  },

  unlinkSync: (path) => void call("unlink", [path], host.unlink),
  renameSync: (source, target) => void call("rename", [source, target], host.rename),
  readlinkSync: (path) => call("readlink", [path], host.readlink),
  realpathSync: (path) => call("realpath", [path], host.realpath),
  mkdirSync: from("internal/fs-trees", "mkdir"),
  mkdtempSync: from("internal/fs-trees", "mkdtemp"),
  rmdirSync: from("internal/fs-trees", "rmdir"),
  rmSync: from("internal/fs-trees", "rm"),
  cpSync: from("internal/fs-trees", "cp"),
  chmodSync: refusal("file modes cannot be changed"),
  symlinkSync: refusal("links cannot be made"),
  linkSync: refusal("links cannot be made"),
};

for (const [name, run] of Object.entries(fs)) {
  fs[name.slice(0, -"Sync".length)] = (...args) => {
    const callback = args.pop();
    require("timers").setImmediate(() => {
      let result;
      try {
        result = run(...args);
      } catch (error) {
        return callback(error);
      }
      return callback(null, result);
    });
  };
}

module.exports = Object.assign(fs, {
  Dirent,
  Stats,
  constants: { F_OK: 0, R_OK: 4, W_OK: 2, X_OK: 1, COPYFILE_EXCL: 1 },
  createReadStream: (path, options) =>
    require("internal/fs-streams").reader(path, optionsOf(options)),
  createWriteStream: (path, options) =>
    require("internal/fs-streams").writer(path, optionsOf(options)),
  existsSync(path) {
    try {
      return Boolean(host.stat(pathText(path)));
    } catch {
      return false;
    }
  },
});
Object.defineProperty(fs, "promises", { get: () => require("fs/promises"), enumerable: true });

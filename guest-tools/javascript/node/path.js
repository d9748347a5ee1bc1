"use strict";

/** @param {unknown} path @returns {string} */
function checked(path) {
  if (typeof path === "string") return path;
  const error = new TypeError(`The "path" argument must be of type string. Received ${path}`);
  throw Object.assign(error, { code: "ERR_INVALID_ARG_TYPE" });
}

const isAbsolute = (path) => checked(path).startsWith("/");
const trimmed = (path) => (checked(path).endsWith("/") ? path.replace(/(?<=.)\/+$/s, "") : path);

/** @param {string} path */
function normalize(path) {
  const root = isAbsolute(path) ? "/" : "";
  const names = [];
  for (const name of path.split("/")) {
    if (name === ".." && names.length > 0 && names.at(-1) !== "..") names.pop();
    else if (name !== "" && name !== "." && !(name === ".." && root)) names.push(name);
  }
  const normal = root + names.join("/") || ".";
  return path.endsWith("/") && normal !== "/" ? `${normal}/` : normal;
}

/** @param {...string} paths */
function join(...paths) {
  return normalize(paths.map(checked).filter(Boolean).join("/"));
}

/** @param {...string} paths */
function resolve(...paths) {
  const all = [host.cwd(), ...paths];
  return trimmed(join(...all.slice(all.findLastIndex(isAbsolute))));
}

/** @param {string} from @param {string} to */
function relative(from, to) {
  const [here, there] = [from, to].map((path) => resolve(path).split("/").filter(Boolean));
  let shared = 0;
  while (shared < here.length && here[shared] === there[shared]) shared++;
  return [...here.slice(shared).fill(".."), ...there.slice(shared)].join("/");
}

/** @param {string} path */
function parse(path) {
  const whole = trimmed(path);
  const slash = whole.lastIndexOf("/");
  const base = whole.slice(slash + 1);
  const dot = base === ".." ? -1 : base.lastIndexOf(".");
  const ext = dot > 0 ? base.slice(dot) : "";
  return {
    root: isAbsolute(path) ? "/" : "",
    dir: slash === 0 ? "/" : whole.slice(0, Math.max(slash, 0)),
    base,
    ext,
    name: base.slice(0, base.length - ext.length),
  };
}

/** @param {Partial<ReturnType<typeof parse>>} parts */
function format({ root = "", dir, base, name = "", ext = "" }) {
  const file = base || name + (ext && !ext.startsWith(".") ? "." : "") + ext;
  return dir && dir !== root ? `${dir}/${file}` : root + file;
}

/** @param {string} path @param {string} [suffix] */
function basename(path, suffix) {
  const { base } = parse(path);
  return suffix && base !== suffix && base.endsWith(suffix) ? base.slice(0, -suffix.length) : base;
}

module.exports = {
  sep: "/",
  delimiter: ":",
  basename,
  dirname: (path) => parse(path).dir || ".",
  extname: (path) => parse(path).ext,
  format,
  isAbsolute,
  join,
  normalize,
  parse,
  relative,
  resolve,
};
Object.assign(module.exports, { posix: module.exports });

// Finds modules as Node does: built in, by path, or in a node_modules folder.
"use strict";

const NOT_HERE =
  "Packages cannot be installed in this sandbox, and of Node's modules it has only assert, buffer, " +
  "crypto, events, fs, os, path, perf_hooks, process, readline, stream, timers, url, util and zlib. " +
  "Do without it, or ask the user to run this.";
const ALIASES = { "path/posix": "path", "readline/promises": "readline" };

/** @type {Record<string, {exports: any, id?: string, filename?: string}>} */
const cache = {};

/** @param {string} specifier @returns {any} undefined unless it is one of Node's own modules */
function builtin(specifier) {
  const name = specifier.replace(/^node:/, "");
  if (name === "assert/strict") return require("assert").strict;
  if (name === "console") return console;
  return name.startsWith("internal/") ? undefined : require(ALIASES[name] ?? name);
}

/** @param {string} file */
function isFile(file) {
  try {
    return host.stat(file)[0] === "file";
  } catch {
    return false;
  }
}

/** @param {string} file */
function readSource(file) {
  return require("fs")
    .readFileSync(file, "utf8")
    .replace(/^\uFEFF?(#!.*)?/, "");
}

/** @param {string} folder */
function manifestOf(folder) {
  const file = `${folder}/package.json`;
  return isFile(file) ? JSON.parse(readSource(file)) : {};
}

/** @param {string} base @returns {string | undefined} */
function findFile(base) {
  const file = ["", ".js", ".json"].map((extension) => base + extension).find(isFile);
  if (file) return file;
  const main = require("path").join(base, manifestOf(base).main ?? "index.js");
  return [main, `${main}.js`, `${main}/index.js`, `${base}/index.js`].find(isFile);
}

/** The file that an entry of "exports" names. @param {any} target @param {string} condition */
function chooseExport(target, condition) {
  if (!target || typeof target === "string") return target;
  if (Array.isArray(target)) return chooseExport(target[0], condition);
  return Object.keys(target)
    .filter((key) => [condition, "node", "default"].includes(key))
    .map((key) => chooseExport(target[key], condition))
    .find(Boolean);
}

/** @param {string} specifier @param {string} folder @param {string} condition */
function findPackage(specifier, folder, condition) {
  const path = require("path");
  const [, name, rest] = specifier.match(/^((?:@[^/]*\/)?[^/]*)(.*)$/s);
  const root = path.join(folder, "node_modules", name);
  const { exports } = manifestOf(root);
  const target = chooseExport(exports?.[`.${rest}`] ?? (rest ? undefined : exports), condition);
  const found = findFile(path.join(root, target ?? rest));
  // Above the workspace, the host would only refuse.
  if (found || folder === __dirname || folder === "/") return found;
  return findPackage(specifier, path.dirname(folder), condition);
}

/** @param {string} specifier @param {string} from @param {"require" | "import"} condition */
function resolve(specifier, from, condition) {
  if (builtin(specifier)) return `node:${specifier.replace(/^node:/, "")}`;
  const path = require("path");
  const name = specifier.startsWith("file:") ? require("url").fileURLToPath(specifier) : specifier;
  const isPath = /^(\.\.?(\/|$)|\/)/.test(name);
  const folder = path.dirname(from);
  const file = isPath ? findFile(path.resolve(folder, name)) : findPackage(name, folder, condition);
  if (file) return host.realpath(file);
  const message = `Cannot find module '${specifier}'${isPath ? "" : `. ${NOT_HERE}`}`;
  throw Object.assign(new Error(message), { code: "MODULE_NOT_FOUND" });
}

/** Runs a file, unless it is an ES module. @param {string} file @returns {{exports: any} | undefined} */
function loadCommon(file) {
  if (file.startsWith("node:")) return { exports: builtin(file) };
  if (cache[file] || file.endsWith(".mjs")) return cache[file];
  const source = readSource(file);
  if (file.endsWith(".json")) return (cache[file] = { exports: JSON.parse(source) });
  let script;
  try {
    script = host.compileCommon(file, source);
  } catch (error) {
    if (file.endsWith(".cjs") || !/\b(import|export|await)\b/.test(source)) throw error;
    return undefined;
  }
  const loading = (cache[file] = { exports: {}, id: file, filename: file });
  try {
    const folder = require("path").dirname(file);
    script.call(loading.exports, loading.exports, requireFrom(file), loading, file, folder);
  } catch (error) {
    delete cache[file];
    throw error;
  }
  return loading;
}

/** The `require` of one file. @param {string} from */
function requireFrom(from) {
  const load = (specifier) => {
    const file = resolve(specifier, from, "require");
    const loaded = loadCommon(file);
    if (loaded) return loaded.exports;
    const message = `${file} is an ES module. Use import instead of require.`;
    throw Object.assign(new Error(message), { code: "ERR_REQUIRE_ESM" });
  };
  const find = (specifier) => resolve(specifier, from, "require");
  return Object.assign(load, { cache, main: host.mainModule, resolve: find });
}

module.exports = {
  requireFrom,
  resolveImport: (specifier, from = __filename) =>
    resolve(specifier, from.startsWith("/") ? from : __filename, "import"),
  /** @param {string} file @returns {string | Array<[string, unknown]>} ES source, or the exports */
  loadImport(file) {
    const loaded = loadCommon(file);
    if (!loaded) return readSource(file);
    const named = file.endsWith(".json") ? {} : loaded.exports;
    return Object.entries({ ...named, default: loaded.exports });
  },
  /** @param {object} meta @param {string} filename */
  describeModule(meta, filename) {
    const url = String(require("url").pathToFileURL(filename));
    Object.assign(meta, { url, filename, dirname: require("path").dirname(filename) });
  },
};

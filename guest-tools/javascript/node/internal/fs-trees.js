// The functions of `fs` that work on folders.
"use strict";

const fs = require("fs");
const { dirname, resolve } = require("path");
const { call, pathText, systemError } = require("internal/fs-calls");

const IF_THERE = { throwIfNoEntry: false };

/** @param {any} path @param {{recursive?: boolean}} [options] @returns {string | undefined} the first folder made */
function mkdir(path, options) {
  if (!options?.recursive) return void call("mkdir", [path], host.mkdir);
  const folder = resolve(pathText(path));
  if (fs.statSync(folder, IF_THERE)?.isDirectory()) return undefined;
  const first = fs.existsSync(dirname(folder)) ? undefined : mkdir(dirname(folder), options);
  call("mkdir", [path], host.mkdir);
  return first ?? folder;
}

/** @param {string} prefix */
function mkdtemp(prefix) {
  const folder = prefix + Buffer.from(host.random(3)).toString("hex");
  mkdir(folder);
  return folder;
}

/** @param {any} path @param {{recursive?: boolean}} [options] */
function rmdir(path, { recursive = false } = {}) {
  if (recursive) rm(path, { recursive });
  else call("rmdir", [path], host.rmdir);
}

/** @param {any} path @param {{recursive?: boolean, force?: boolean}} [options] */
function rm(path, { recursive = false, force = false } = {}) {
  const name = pathText(path);
  const found = fs.lstatSync(name, { throwIfNoEntry: !force });
  if (!found) return;
  if (!found.isDirectory()) return fs.unlinkSync(name);
  if (!recursive) throw systemError("EISDIR: is a directory", "rm", [name]);
  for (const child of fs.readdirSync(name)) rm(`${name}/${child}`, { recursive });
  rmdir(name);
}

/** @param {any} source @param {any} target @param {any} [options] */
function cp(source, target, options = {}) {
  const [from, to] = [pathText(source), pathText(target)];
  const { recursive = false, force = true, errorOnExist = false, filter = () => true } = options;
  if (!filter(from, to)) return;
  if (!fs.statSync(from).isDirectory()) {
    mkdir(dirname(to), { recursive: true });
    if (force || errorOnExist || !fs.existsSync(to)) fs.copyFileSync(from, to, force ? 0 : 1);
    return;
  }
  if (!recursive) throw systemError("EISDIR: is a directory", "cp", [from]);
  if (`${resolve(to)}/`.startsWith(`${resolve(from)}/`)) {
    throw systemError("EINVAL: cannot copy a folder into itself", "cp", [from, to]);
  }
  mkdir(to, { recursive });
  for (const child of fs.readdirSync(from)) cp(`${from}/${child}`, `${to}/${child}`, options);
}

module.exports = { mkdir, mkdtemp, rmdir, rm, cp };

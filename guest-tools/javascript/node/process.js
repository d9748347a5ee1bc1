"use strict";

const EventEmitter = require("events");

const started = host.now();
const events = new EventEmitter();
let isFinishing = false;

/** @param {number} descriptor */
function output(descriptor) {
  return Object.assign(new EventEmitter(), {
    fd: descriptor,
    /** @param {string | Uint8Array} data @param {...unknown} rest ends with a callback, if any */
    write(data, ...rest) {
      host.print(descriptor, data);
      if (typeof rest.at(-1) === "function") process.nextTick(rest.at(-1));
      return true;
    },
  });
}

/** @param {[number, number]} [since] */
function hrtime(since = [0, 0]) {
  const nanoseconds = hrtime.bigint() - BigInt(since[0]) * 1_000_000_000n - BigInt(since[1]);
  return [Number(nanoseconds / 1_000_000_000n), Number(nanoseconds % 1_000_000_000n)];
}
hrtime.bigint = () => BigInt(Math.round((host.now() - started) * 1e6));

// Under `node -e` in run_shell, the file is empty.
const [, file, ...args] = host.arguments();
let stdin;

const process = {
  argv: ["node", ...(file === "" ? [] : [__filename]), ...args],
  env: { HOME: "/tmp", ...Object.fromEntries(host.environment()) },
  platform: "wasi",
  arch: "wasm32",
  pid: 1,
  // The version that this library follows.
  version: "v20.0.0",
  versions: { node: "20.0.0" },
  /** @type {number | undefined} */
  exitCode: undefined,
  stdout: output(1),
  stderr: output(2),
  get stdin() {
    const chunks = () =>
      [Buffer.from(host.readStdin(Infinity))].filter((chunk) => chunk.length > 0);
    return (stdin ??= Object.assign(require("stream").Readable.from(chunks()), { fd: 0 }));
  },
  cwd: () => host.cwd(),
  chdir: (folder) => require("internal/fs-calls").call("chdir", [folder], host.chdir),
  nextTick: (task, ...args) => void host.ticks.push(() => task(...args)),
  hrtime,
  uptime: () => (host.now() - started) / 1000,
  exit: (status) => host.exit(process.finish(status)),
  /** Tells the `exit` listeners, once, and gives the exit status. @param {number} [status] */
  finish(status) {
    process.exitCode = status ?? process.exitCode;
    if (!isFinishing) {
      isFinishing = true;
      events.emit("exit", process.exitCode ?? 0);
    }
    return Number(process.exitCode ?? 0) & 255;
  },
};

for (const method of ["on", "once", "off", "emit", "removeListener"]) {
  process[method] = events[method].bind(events);
}

module.exports = process;

// The globals and the event loop.
// Every call parses this file, so anything that can wait is in another.
"use strict";

const SCRIPT = host.arguments()[1] || `${host.cwd().replace(/\/$/, "")}/script.js`;
const FOLDER = SCRIPT.slice(0, SCRIPT.lastIndexOf("/")) || "/";
/** @type {Map<string, {exports: any}>} */
const loaded = new Map();
/** @type {Array<() => void>} */
const ticks = (host.ticks = []);

/** A module of this library; undefined if there is none. @param {string} name */
function builtin(name) {
  if (!loaded.has(name)) {
    const define = host.library(name);
    if (!define) return undefined;
    const module = { exports: {} };
    loaded.set(name, module);
    define(host, builtin, module);
  }
  return loaded.get(name).exports;
}

/** @param {string} name @param {() => unknown} get */
function lazyGlobal(name, get) {
  // It stays an accessor: the engine's inline caches go wrong when a getter redefines its own property.
  let value;
  Object.defineProperty(globalThis, name, {
    get: () => (value ??= get()),
    set: (other) => void (value = other),
    configurable: true,
  });
}

/** @param {string} path @param {string} source @returns {Function} throws unless it is CommonJS */
host.compileCommon = (path, source) => {
  // Outside a module `await (x)` reads as a call, but `await void (x)` is a syntax error.
  const probe = source.includes("await")
    ? source.replace(/\bawait(?=\s*[([])/g, "$& void ")
    : source;
  if (probe !== source) host.compileScript(path, probe);
  return host.compileScript(path, source);
};

for (const [from, names] of Object.entries({
  buffer: "Buffer atob btoa",
  crypto: "crypto",
  "internal/clone": "structuredClone",
  "internal/console": "console",
  "internal/intl": "Intl",
  "internal/text": "TextDecoder TextEncoder",
  perf_hooks: "performance",
  timers: "setTimeout setInterval setImmediate clearTimeout clearInterval clearImmediate",
  url: "URL URLSearchParams",
})) {
  for (const name of names.split(" ")) lazyGlobal(name, () => builtin(from)[name]);
}
lazyGlobal("process", () => builtin("process"));
lazyGlobal("require", () => builtin("internal/loader").requireFrom(SCRIPT));
Object.assign(globalThis, {
  global: globalThis,
  fetch: () =>
    Promise.reject(new Error("There is no network in this sandbox. Use the fetch tool.")),
  queueMicrotask: (task) => void Promise.resolve().then(() => task()),
  __filename: SCRIPT,
  __dirname: FOLDER,
});

for (const [kind, name] of /** @type {Array<[Function, string]>} */ ([
  [String, "localeCompare"],
  [Number, "toLocaleString"],
  [BigInt, "toLocaleString"],
  [Date, "toLocaleString"],
  [Date, "toLocaleDateString"],
  [Date, "toLocaleTimeString"],
])) {
  kind.prototype[name] = function (...args) {
    return builtin("internal/intl").methods[kind.name][name](this, ...args);
  };
}

const parseStandardDate = Date.parse;
Date.parse = (text) => {
  const time = parseStandardDate(text);
  return Number.isNaN(time) ? builtin("internal/dates")(String(text)) : time;
};
globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
  construct(original, args, target) {
    const isText = args.length === 1 && typeof args[0] === "string";
    return Reflect.construct(original, isText ? [Date.parse(args[0])] : args, target);
  },
});

// The engine's stack has the frames alone. Node's starts with the message.
const frames = Object.getOwnPropertyDescriptor(Error.prototype, "stack").get;
Object.defineProperty(Error.prototype, "stack", {
  get() {
    const own = (frames.call(this) ?? "").split("\n").filter((frame) => frame.includes("(/"));
    return [Error.prototype.toString.call(this), ...own.slice(0, 10)].join("\n");
  },
});
Object.assign(Error, { captureStackTrace() {} });

for (const hook of ["resolveImport", "loadImport", "describeModule"]) {
  host[hook] = (...args) => builtin("internal/loader")[hook](...args);
}

/** @param {string} event @param {unknown} value @returns {boolean} whether anything listened */
function emit(event, value) {
  return loaded.has("process") && builtin("process").emit(event, value);
}

/** @param {() => void} task */
function runTask(task) {
  try {
    task();
    do {
      while (ticks.length > 0) for (const tick of ticks.splice(0)) tick();
      host.runJobs();
    } while (ticks.length > 0);
    for (const reason of host.takeRejections()) {
      if (!emit("unhandledRejection", reason)) throw reason;
    }
  } catch (error) {
    if (!emit("uncaughtException", error)) throw error;
  }
}

let isFinished = true;

/** @param {string} code */
function start(code) {
  const module = { exports: {}, id: ".", filename: SCRIPT };
  const require = (name) => builtin("internal/loader").requireFrom(SCRIPT)(name);
  require.main = host.mainModule = module;
  require.resolve = (name) => builtin("internal/loader").requireFrom(SCRIPT).resolve(name);
  const source = code.replace(/^\uFEFF?(#!.*)?/, "");
  let script;
  try {
    script = host.compileCommon(SCRIPT, source);
  } catch {
    // It has `import` or a top-level `await`, or else this gives the syntax error.
    const running = host.runModule(SCRIPT, source);
    isFinished = false;
    running.finally(() => (isFinished = true));
    return;
  }
  script.call(module.exports, module.exports, require, module, SCRIPT, FOLDER);
}

/** Runs until nothing is left to do. @param {string} code @returns {number} the exit status */
host.run = (code) => {
  try {
    for (let task = () => start(code); task; task = loaded.get("timers")?.exports.waitForNext())
      runTask(task);
    if (!isFinished) {
      host.print(2, "Warning: Detected unsettled top-level await\n");
      return 13;
    }
    return loaded.has("process") ? builtin("process").finish() : 0;
  } catch (error) {
    const prefix = error instanceof Error ? "" : "Uncaught ";
    host.print(2, `${prefix}${builtin("internal/inspect").inspect(error)}\n`);
    return loaded.has("process") ? builtin("process").finish(1) : 1;
  }
};

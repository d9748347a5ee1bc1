"use strict";

let indent = "";
/** @type {Map<string, number>} */
const counts = new Map();
/** @type {Map<string, number>} */
const timers = new Map();

/** Plain values are the usual case, and need none of inspect.js. @param {unknown[]} values */
function format(values) {
  const isPlain = (value) =>
    typeof value === "string" || (typeof value === "number" && !Object.is(value, -0));
  const isTemplate = values.length > 1 && typeof values[0] === "string" && values[0].includes("%");
  if (!isTemplate && values.every(isPlain)) return values.join(" ");
  return require("internal/inspect").format(...values);
}

/** @param {number} descriptor */
function printer(descriptor) {
  return (...values) => {
    const text = format(values);
    host.print(descriptor, `${indent}${indent ? text.replaceAll("\n", `\n${indent}`) : text}\n`);
  };
}

const [log, error] = [printer(1), printer(2)];

function group(...label) {
  if (label.length > 0) log(...label);
  indent += "  ";
}

function timeLog(label = "default", ...values) {
  log(`${label}: ${(host.now() - timers.get(label)).toFixed(3)}ms`, ...values);
}

module.exports.console = {
  log,
  info: log,
  debug: log,
  error,
  warn: error,
  group,
  groupCollapsed: group,
  groupEnd: () => void (indent = indent.slice(2)),
  dir: (value, options) => log(require("internal/inspect").inspect(value, options)),
  table: (data, columns) => log(require("internal/table")(data, columns)),
  trace: (...values) => error(`Trace: ${format(values)}`),
  assert(holds, ...values) {
    if (!holds)
      error(values.length > 0 ? `Assertion failed: ${format(values)}` : "Assertion failed");
  },
  count(label = "default") {
    counts.set(label, (counts.get(label) ?? 0) + 1);
    log(`${label}: ${counts.get(label)}`);
  },
  countReset: (label = "default") => void counts.delete(label),
  time: (label = "default") => void timers.set(label, host.now()),
  timeLog,
  timeEnd: timeLog,
};

"use strict";

const equal = require("internal/equal");

const show = (value) => require("internal/inspect").inspect(value, { depth: 10 });

class AssertionError extends Error {
  name = "AssertionError";
  code = "ERR_ASSERTION";

  /** @param {{message?: string, actual?: unknown, expected?: unknown, operator?: string}} details */
  constructor({ message, ...details }) {
    super(message);
    Object.assign(this, details);
  }
}

/** @param {string | Error} [message] @param {object} [details] @returns {never} */
function fail(message = "Failed", details = {}) {
  throw message instanceof Error ? message : new AssertionError({ message, ...details });
}

/** @param {unknown} value @param {string | Error} [message] */
function ok(value, message = "The expression evaluated to a falsy value") {
  if (!value) fail(message, { actual: value, expected: true, operator: "==" });
}

/** @param {string} relation @param {string} sign @param {(actual: any, expected: any) => boolean} holds */
function comparison(relation, sign, holds) {
  return (actual, expected, message) => {
    if (holds(actual, expected)) return;
    const usual = `Expected values to ${relation}:\n\n${show(actual)} ${sign} ${show(expected)}\n`;
    fail(message ?? usual, { actual, expected });
  };
}

/** @param {any} error @param {any} expected a class, a test, a pattern or some properties */
function matches(error, expected) {
  if (expected instanceof RegExp) return expected.test(String(error));
  if (typeof expected === "function") {
    const isClass = expected === Error || expected.prototype instanceof Error;
    return isClass ? error instanceof expected : expected(error) === true;
  }
  const keys = [
    ...Object.keys(expected),
    ...(expected instanceof Error ? ["name", "message"] : []),
  ];
  return keys.every((key) =>
    expected[key] instanceof RegExp && typeof error?.[key] === "string"
      ? expected[key].test(error[key])
      : equal(error?.[key], expected[key], true),
  );
}

/** @param {unknown} error @param {any} expected @param {string} [message] */
function checkThrown(error, expected, message) {
  if (!expected || typeof expected === "string" || matches(error, expected)) return;
  fail(message ?? `Expected an error like ${show(expected)}, but got ${show(error)}`);
}

const checks = {
  AssertionError,
  ok,
  fail,
  equal: comparison("be loosely equal", "!=", (left, right) => left == right),
  notEqual: comparison("differ", "==", (left, right) => left != right),
  strictEqual: comparison("be strictly equal", "!==", Object.is),
  notStrictEqual: comparison("differ", "===", (left, right) => !Object.is(left, right)),
  deepEqual: comparison("be loosely deep-equal", "!=", (left, right) => equal(left, right, false)),
  notDeepEqual: comparison("differ", "==", (left, right) => !equal(left, right, false)),
  deepStrictEqual: comparison("be strictly deep-equal", "!==", (left, right) =>
    equal(left, right, true),
  ),
  notDeepStrictEqual: comparison("differ", "===", (left, right) => !equal(left, right, true)),
  match: comparison("match", "does not match", (text, pattern) => pattern.test(text)),
  doesNotMatch: comparison("differ", "matches", (text, pattern) => !pattern.test(text)),
  ifError: (error) => ok(error === null || error === undefined, error),
  doesNotThrow: (run) => void run(),
  doesNotReject: async (run) => void (await (typeof run === "function" ? run() : run)),
  throws(run, expected, message) {
    try {
      run();
    } catch (error) {
      return checkThrown(error, expected, message);
    }
    fail(message ?? "Missing expected exception.");
  },
  async rejects(run, expected, message) {
    try {
      await (typeof run === "function" ? run() : run);
    } catch (error) {
      return checkThrown(error, expected, message);
    }
    fail(message ?? "Missing expected rejection.");
  },
};

const strict = Object.assign(ok.bind(null), checks, {
  equal: checks.strictEqual,
  notEqual: checks.notStrictEqual,
  deepEqual: checks.deepStrictEqual,
  notDeepEqual: checks.notDeepStrictEqual,
});

module.exports = Object.assign(ok.bind(null), checks, { strict });

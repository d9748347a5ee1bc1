"use strict";

const { inspect, format } = require("internal/inspect");

const TERMINAL_CODE = /\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]/g;

const isA = (kind) => (value) => value instanceof kind;

/** @param {Function} original */
function promisify(original) {
  if (original === setTimeout) return require("timers/promises").setTimeout;
  return function (...args) {
    return new Promise((resolve, reject) => {
      original.call(this, ...args, (error, result) => (error ? reject(error) : resolve(result)));
    });
  };
}

/** @param {(...args: unknown[]) => Promise<unknown>} original */
function callbackify(original) {
  return (...args) => {
    const callback = args.pop();
    original(...args).then((result) => callback(null, result), callback);
  };
}

module.exports = {
  ...require("internal/text"),
  inspect,
  format,
  promisify,
  callbackify,
  isDeepStrictEqual: (left, right) => require("internal/equal")(left, right, true),
  inherits: (child, parent) => void Object.setPrototypeOf(child.prototype, parent.prototype),
  stripVTControlCharacters: (text) => text.replace(TERMINAL_CODE, ""),
  deprecate: (original) => original,
  types: {
    isDate: isA(Date),
    isMap: isA(Map),
    isNativeError: isA(Error),
    isPromise: isA(Promise),
    isRegExp: isA(RegExp),
    isSet: isA(Set),
  },
};

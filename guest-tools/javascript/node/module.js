"use strict";

module.exports = {
  /** @param {any} from a path or a file URL */
  createRequire(from) {
    const file = String(from).startsWith("file:") ? require("url").fileURLToPath(from) : from;
    return require("internal/loader").requireFrom(file);
  },
};

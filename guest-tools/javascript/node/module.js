"use strict";

module.exports = {
  /** @param {string | URL} from */
  createRequire(from) {
    const file = String(from).startsWith("file:") ? require("url").fileURLToPath(from) : from;
    return require("internal/loader").requireFrom(file);
  },
};

"use strict";

/** @param {any} stream @returns {Promise<void>} */
function finished(stream) {
  return new Promise((resolve, reject) => {
    if (stream.destroyed) resolve();
    stream.on("error", reject).on("close", resolve);
  });
}

/** @param {...any} stages streams, iterables, or functions of the stage before */
function pipeline(...stages) {
  const { Readable } = require("stream");
  return new Promise((resolve, reject) => {
    let previous;
    for (const stage of stages.flat()) {
      const made = typeof stage === "function" ? stage(previous) : stage;
      if (made instanceof Promise) return void made.then(resolve, reject);
      const stream = made.on ? made : Readable.from(made);
      stream.on("error", reject);
      // Standard output never closes.
      if (!stream.destroy) previous.on("end", resolve);
      if (made === stage) previous?.pipe(stream);
      previous = stream;
    }
    finished(previous).then(resolve, reject);
  });
}

module.exports = { finished, pipeline };

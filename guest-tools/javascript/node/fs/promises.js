"use strict";

const fs = require("fs");

/** @param {string} name @returns {(...args: unknown[]) => Promise<any>} */
function promised(name) {
  return (...args) =>
    new Promise((resolve, reject) => {
      fs[name](...args, (error, result) => (error ? reject(error) : resolve(result)));
    });
}

/** @param {number} fd */
function fileHandle(fd) {
  const on = (name) => promised(name).bind(null, fd);
  return {
    fd,
    readFile: on("readFile"),
    writeFile: on("writeFile"),
    appendFile: on("appendFile"),
    stat: on("fstat"),
    truncate: on("ftruncate"),
    close: on("close"),
    read: async (buffer, ...rest) => ({ bytesRead: await on("read")(buffer, ...rest), buffer }),
    write: async (buffer, ...rest) => ({
      bytesWritten: await on("write")(buffer, ...rest),
      buffer,
    }),
    readLines: () =>
      require("readline").createInterface({ input: fs.createReadStream(null, { fd }) }),
  };
}

for (const name of Object.keys(fs).filter((key) => `${key}Sync` in fs)) {
  module.exports[name] = promised(name);
}
module.exports.open = (...args) => promised("open")(...args).then(fileHandle);
module.exports.constants = fs.constants;

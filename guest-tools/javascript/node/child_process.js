// Importing this works, so that the message comes where a program would have run.
"use strict";

function refuse() {
  throw new Error(
    "Native programs cannot run in this sandbox. Do not retry; ask the user to run it.",
  );
}

for (const name of ["exec", "execFile", "spawn"]) {
  module.exports[name] = module.exports[`${name}Sync`] = refuse;
}
module.exports.fork = refuse;

"use strict";

module.exports = {
  EOL: "\n",
  tmpdir: () => "/tmp",
  homedir: () => require("process").env.HOME,
  platform: () => require("process").platform,
  arch: () => require("process").arch,
  availableParallelism: () => 1,
  endianness: () => "LE",
};

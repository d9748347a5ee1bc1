"use strict";

const started = host.now();

module.exports.performance = { timeOrigin: Date.now(), now: () => host.now() - started };

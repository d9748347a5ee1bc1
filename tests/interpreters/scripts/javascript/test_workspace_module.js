const assert = require("node:assert/strict");
const { cents } = require("./src/money");

const tests = {
  rounds: () => assert.equal(cents("19.99"), 1999),
  lists: () => assert.deepEqual(["1", "2.5"].map(cents), [100, 250]),
  rejects: () => assert.throws(() => cents("abc"), RangeError),
  compares: () => assert.deepEqual({ total: cents("1") }, { total: "100" }),
};
for (const [name, run] of Object.entries(tests)) {
  try {
    run();
    console.log("pass", name);
  } catch (error) {
    console.error("FAIL", name, error.code);
    process.exitCode = 1;
  }
}

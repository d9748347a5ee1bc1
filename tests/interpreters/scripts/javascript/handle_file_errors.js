const fs = require("fs");

for (const attempt of [
  () => fs.readFileSync("missing.txt"),
  () => fs.mkdirSync("data"),
  () => fs.rmdirSync("data"),
  () => fs.writeFileSync("app.json", "", { flag: "wx" }),
]) {
  try {
    attempt();
  } catch (error) {
    console.log(error.code, "|", error.message);
  }
}
process.on("exit", (status) => console.log("leaving with", status));
fs.readFile("missing.json", "utf8", (error) => {
  console.error(`cannot read ${error.path}`);
  process.exit(2);
});

const { promisify } = require("util");
const fs = require("fs");

(async () => {
  const config = {};
  let section;
  for (const line of (await promisify(fs.readFile)("settings.ini", "utf8")).split("\n")) {
    if (/^\s*(#|$)/.test(line)) continue;
    const [key, value] = line.split("=").map((part) => part.trim());
    if (value === undefined) section = config[key.slice(1, -1)] ??= {};
    else section[key] = Number.isNaN(+value) ? value : +value;
  }
  const file = await fs.promises.open("settings.json", "w");
  await file.write(JSON.stringify(config, null, "\t"));
  await file.close();
  console.dir(config);
  console.log((await fs.promises.stat("settings.json")).isFile(), process.argv.slice(2));
})();

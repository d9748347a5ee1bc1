import { readFile, writeFile } from "node:fs/promises";

const app = JSON.parse(await readFile("app.json", "utf8"));
const next = structuredClone(app);
next.version = app.version.replace(/(\d+)\.\d+$/, (_, minor) => `${+minor + 1}.0`);
next.options.formats.push("json");
await writeFile("app.json", JSON.stringify(next, null, 2));
console.log("%s -> %s (%d retries)", app.version, next.version, app.options.retries, app.options);

import { createRequire } from "node:module";
import slug, * as all from "./src/slug.mjs";
import { cents } from "./src/money.js";

const require = createRequire(import.meta.url);
const { EOL } = await import("node:os");
console.log(slug("Open Work, 2024"), Object.keys(all), cents("19.99"), JSON.stringify(EOL));
console.log(require("./src/money").cents === cents, require("./app.json").name);

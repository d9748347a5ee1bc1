import fs from "fs";
import path from "path";
import { fileURLToPath } from "url";

const __dirname = path.dirname(fileURLToPath(import.meta.url));
for (const name of fs.readdirSync(path.join(__dirname, "notes"))) {
  const folder = path.join("sorted", path.extname(name).slice(1));
  fs.mkdirSync(folder, { recursive: true });
  fs.renameSync(path.join("notes", name), path.join(folder, name.toLowerCase().replaceAll(" ", "_")));
}
fs.rmSync("notes", { recursive: true, force: true });
fs.cpSync("logs", "backup/logs", { recursive: true });
fs.copyFileSync("settings.ini", "backup/settings.ini");
console.log(fs.readdirSync("sorted", { recursive: true }).sort(), fs.existsSync("notes"));

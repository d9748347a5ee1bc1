const events = require("fs").readFileSync("data/events.jsonl", "utf8").trim().split("\n").map((l) => JSON.parse(l));
const times = events.map((event) => new Date(event.at));
console.log(times[0], ((times.at(-1) - times[0]) / 36e5).toFixed(1), "hours");
const due = new Date(times[0]);
due.setUTCDate(due.getUTCDate() + 45);
console.log(due.toISOString().slice(0, 10), due.toUTCString(), due.toLocaleDateString("en-US"));
console.log(due.toLocaleDateString("en-US", { weekday: "long", year: "numeric", month: "short", day: "numeric" }));
console.log(events.reduce((sum, event) => sum + event.ms * 1000, 0.125).toLocaleString());

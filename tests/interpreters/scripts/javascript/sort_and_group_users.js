const users = require("./data/users.json");

users.sort((a, b) => a.name.localeCompare(b.name));
console.log(users);
const byTag = new Map();
for (const user of users) for (const tag of user.tags) byTag.set(tag, [...(byTag.get(tag) ?? []), user.id]);
console.log(byTag, new Set(users.map((user) => user.address?.city)));
console.log(["file10", "File2", "file1"].sort(new Intl.Collator("en", { numeric: true }).compare));

import json
from pathlib import Path

users = json.loads(Path("data/users.json").read_text(encoding="utf-8"))
by_city = {}
for user in users:
    by_city.setdefault((user["address"] or {}).get("city", "unknown"), []).append(user["name"])
json.dump(by_city, open("cities.json", "w", encoding="utf-8"), indent=2, ensure_ascii=False)
print(json.dumps(by_city, sort_keys=True))

jq -r '.[] | select(.active) | "\(.id)\t\(.name)\t\(.address.city // "none")"' data/users.json
jq '{count: length, mean_age: (map(.age) | add / length), tags: ([.[].tags[]] | unique)}' data/users.json
jq -r '["id", "name"], (.[] | [.id, .name]) | @csv' data/users.json > users.csv
jq -sc 'group_by(.kind) | map({kind: .[0].kind, slowest: (map(.ms) | max)})' data/events.jsonl

for offset in $(seq 0 14 28); do date -u -d "2024-02-01 + $offset days" '+%F %a'; done
first=$(date -u -d "$(head -1 data/events.jsonl | jq -r .at)" +%s)
last=$(date -u -d "$(tail -1 data/events.jsonl | jq -r .at)" +%s)
echo "$(((last - first) / 3600)) hours"
seq -w 8 10 | xargs -I{} echo "day-{}"

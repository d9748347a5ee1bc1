cat notes/*.md | tr -cs '[:alpha:]' '\n' | tr '[:upper:]' '[:lower:]' | grep -v '^$' |
  sort | uniq -c | sort -k1,1nr -k2 | head -5
wc -l notes/*.md
wc -w < notes/plan.md

grep -rn 'TODO' --include='*.py' --include='*.js' . | sort
grep -c 'report' notes/*.md
grep -A1 -n '^def ' src/pricing.py
grep -rL 'TODO' src
grep -ohE '\[[^]]+\]\([^)]+\)' notes/*.md | sed -E 's/.*\((.*)\)/\1/' | sort -u

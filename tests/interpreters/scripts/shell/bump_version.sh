set -euo pipefail
IFS=. read -r major minor _ <<< "$(jq -r .version app.json)"
next="$major.$((minor + 1)).0"
temporary=$(mktemp)
jq --arg v "$next" '.version = $v | .options.formats += ["json"]' app.json > "$temporary"
mv "$temporary" app.json
echo "now $next"

broken=0
check() {
  local file=$1 line pattern='\]\(([^)]+)\)(.*)'
  while read -r line; do
    while [[ $line =~ $pattern ]]; do
      line=${BASH_REMATCH[2]}
      if [ ! -e "notes/${BASH_REMATCH[1]}" ]; then
        echo "$file: no ${BASH_REMATCH[1]}" >&2
        broken=$((broken + 1))
      fi
    done
  done < "$file"
}
for file in notes/*.md; do check "$file"; done
echo "$broken broken"
exit $((broken > 0 ? 3 : 0))

declare -A seen
while IFS= read -r -d '' file; do
  sum=$(sha256sum "$file" | cut -c1-16)
  if [[ -n ${seen[$sum]:-} ]]; then
    echo "$file repeats ${seen[$sum]}"
    rm "$file"
  else
    seen[$sum]=$file
  fi
done < <(find . -type f -print0 | sort -z)

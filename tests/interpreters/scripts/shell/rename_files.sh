for file in notes/*.txt; do
  name=$(basename "$file" .txt)
  name=${name,,}
  target="$(dirname "$file")/${name// /-}.text"
  mv -- "$file" "$target"
  echo "$file -> $target"
done
ls notes

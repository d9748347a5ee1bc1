find . -type f | sed 's/.*\.//' | sort | uniq -c
find data -name '*.csv' -size +0 -exec wc -c {} \; | sort -n
find . -maxdepth 1 -type d -not -name '.' | sort
find src -type f -printf '%s %p\n' | sort -rn | head -1
stat -c '%n %s' settings.ini

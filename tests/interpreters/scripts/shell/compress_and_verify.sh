set -eo pipefail
md5sum logs/access.txt > sums.txt
gzip logs/access.txt
gzip -dc logs/access.txt.gz | grep -c POST
gunzip logs/access.txt.gz
md5sum -c sums.txt
split -l 4 -d logs/access.txt logs/part-
base64 < settings.ini | base64 -d | cmp - settings.ini
cat missing.txt 2> /dev/null | sort
echo "not reached"

sed '1s/^\xEF\xBB\xBF//' data/excel.csv | tr -d '\r' | grep -v '^$' > clean.csv
head -c 3 data/excel.csv | od -An -tx1
iconv -f ISO-8859-1 -t UTF-8 <(head -c 4 data/cp1252.txt); echo
nl -ba clean.csv

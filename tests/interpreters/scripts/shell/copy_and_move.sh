mkdir -p backup inbox
mv -n app.json settings.ini
cp -n app.json settings.ini
cp -v --parents src/pricing.py backup | tail -1
cp -r logs/. backup
cp -t inbox notes/copy.txt
touch -d '2020-01-02 03:04:05' notes/copy.txt
cp -p notes/copy.txt backup/dated.txt
date -r backup/dated.txt +%F
cp -u notes/copy.txt app.json
mv -bv inbox/copy.txt backup/pricing.py
cp -b data/regions.csv backup/pricing.py
cp app.json app.json
cp data backup
mv missing.txt inbox
cp app.json nowhere/ 2> /dev/null || echo "no such folder"

import csv
import os
import sqlite3

db = sqlite3.connect("sales.db")
db.execute("create table sales (date, region, product, units integer, price real)")
db.executemany("insert into sales values (?, ?, ?, ?, ?)", list(csv.reader(open("data/sales.csv")))[1:])
db.commit()
db.close()

db = sqlite3.connect("sales.db")
query = """select strftime('%m', date), sum(units), rank() over (order by sum(units) desc)
           from sales group by 1 order by 1"""
for row in db.execute(query):
    print(row)
db.close()
os.remove("sales.db")

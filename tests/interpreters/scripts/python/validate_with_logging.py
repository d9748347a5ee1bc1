import argparse
import json
import logging
import sys

parser = argparse.ArgumentParser()
parser.add_argument("--min-age", type=int, default=25)
limit = parser.parse_args().min_age
handlers = [logging.StreamHandler(), logging.FileHandler("checks.txt")]
logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s", handlers=handlers)

young = [user for user in json.load(open("data/users.json", encoding="utf-8")) if user["age"] < limit]
for user in young:
    logging.warning("user %d is under %d", user["id"], limit)
try:
    open("data/missing.json")
except FileNotFoundError as error:
    logging.error("%s: %s", error.filename, error.strerror)
sys.exit(f"{len(young)} invalid")

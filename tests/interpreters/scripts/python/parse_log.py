import re
from collections import Counter
from datetime import datetime
from urllib.parse import parse_qs, urlsplit

LINE = re.compile(r'(?P<ip>\S+) - - \[(?P<at>.+?)\] "\w+ (?P<url>\S+) .*" (?P<status>\d+)')
hits = [LINE.match(line).groupdict() for line in open("logs/access.txt")]
print(Counter(hit["ip"] for hit in hits).most_common(2))
print(Counter(datetime.strptime(hit["at"], "%d/%b/%Y:%H:%M:%S %z").hour for hit in hits))
print([parse_qs(urlsplit(hit["url"]).query) for hit in hits if "?" in hit["url"]])

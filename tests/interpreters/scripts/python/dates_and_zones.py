import calendar
import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

times = [datetime.fromisoformat(json.loads(line)["at"]) for line in open("data/events.jsonl")]
print(times[-1] - times[0], times[0].isocalendar().week)
for zone in ["America/New_York", "Asia/Seoul"]:
    print((times[-1] + timedelta(weeks=1)).astimezone(ZoneInfo(zone)).strftime("%a %d %B %Y %H:%M %Z"))
print(calendar.monthrange(2024, 2)[1])

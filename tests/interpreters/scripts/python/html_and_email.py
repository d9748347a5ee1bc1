import base64
import html
from email import message_from_bytes, policy
from email.message import EmailMessage
from html.parser import HTMLParser
from string import Template


class Links(HTMLParser):
    def handle_starttag(self, tag, attrs):
        if tag == "a":
            print(dict(attrs)["href"])


page = Template('<p><a href="$url">$title</a></p>').substitute(url="plan.html", title=html.escape("R&D"))
Links().feed(page)
message = EmailMessage()
message["Subject"] = "Résumé"
message.set_content(page, subtype="html")
parsed = message_from_bytes(bytes(message), policy=policy.default)
print(parsed["Subject"], parsed.get_content_type(), base64.b64encode(parsed.get_content().encode()))

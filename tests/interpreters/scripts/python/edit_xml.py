import xml.etree.ElementTree as ET
from xml.dom import minidom

tree = ET.parse("data/catalog.xml")
for item in tree.findall("item[@stock='0']"):
    print("dropping", item.findtext("name"))
    tree.getroot().remove(item)
ET.SubElement(tree.getroot(), "item", sku="n-1").text = "new <thing>"
ET.indent(tree)
tree.write("data/catalog.xml", encoding="utf-8", xml_declaration=True)
print(minidom.parse("data/catalog.xml").getElementsByTagName("item").length)

<?xml version="1.0" encoding="UTF-8"?>
<catalog>
  <item sku="w-1" stock="120"><name>widget</name><price>2.50</price></item>
  <item sku="g-7" stock="0"><name>gadget &amp; case</name><price>19.99</price></item>
  <item sku="z-3" stock="4"><name>gizmo</name><price>1249.00</price></item>
</catalog>

grep -rli 'colour' notes | xargs sed -i 's/colour/color/g; s/Colour/Color/g'
sed -i.bak -e '/^#/d' -e '/^\[log\]/,$ s/^level = .*/level = warn/' settings.ini
sed -i '/^port/a timeout = 30' settings.ini
sed -n '1,4p' settings.ini

import configparser
import tomllib
from pprint import pprint

config = configparser.ConfigParser()
config.read("settings.ini")
config["server"]["port"] = str(config.getint("server", "port") + 1)
config.read_dict(tomllib.loads('[cache]\nsize = 64\nfolder = "tmp"'))
with open("settings.ini", "w") as file:
    config.write(file)
pprint({name: dict(config[name]) for name in config.sections()}, width=50)

"""An agent's launch, prepared but not started."""

import json
from pathlib import Path

from carryon.proxy import clients
from carryon.proxy.clients.launch import Launch
from carryon.proxy.routes import Mounts

ADDRESS = "http://127.0.0.1:1/t/token"


def prepared(*command, upstream="", **env):
    scratch = Path.home() / "scratch"
    scratch.mkdir(exist_ok=True)
    launch = Launch(command[0], list(command[1:]), env, ADDRESS, Mounts(upstream), scratch, True)
    clients.point(launch)
    return launch


def leads_to(launch, url, path, api="openai", headers=()):
    return str(launch.mounts(url.removeprefix(ADDRESS) + path, api, dict(headers)))


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def flag(launch, name):
    (value,) = (value for _, value in launch.options(name))
    return json.loads(Path(value).read_text())

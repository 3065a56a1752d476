"""Write a small store in the current format, and the view it must give: run once for each format."""

import gzip
import json
import sys
import tempfile
from pathlib import Path

sys.path.extend(str(Path(__file__).parents[1] / folder) for folder in ("", "fold"))

from scripted import Call, bash, picture, say, start, write
from test_fold_model import edit, go_on, model_of, proposing

from carryon import Client, Context
from carryon.store.schema import FORMAT

with tempfile.TemporaryDirectory() as folder:
    store, versions, image = Path(folder) / "store.db", {"hero.svg": "one"}, picture(1)
    notes = [
        edit(kind, 5, "Never publish on a Friday", text)
        for kind, text in [
            ("rule", "Nothing ships on Fridays."),
            ("decision", "Fridays are out."),
            ("object", "The page waits."),
            ("state", "Publishing is paused."),
        ]
    ]
    agent = start("anthropic", store=store, versions=versions.get, model=model_of(proposing(notes)))
    agent.reply("", Call("screenshot", {}, "주전자", image=image), write("hero.svg", "dark"))
    agent.reply(
        "The check must pass first.",
        bash("cd site && make check", "error: too wide", 1),
        Call("TodoWrite", {"todos": [{"content": "Narrow it", "status": "pending"}]}),
        Call("ExitPlanMode", {"plan": "Narrow it."}, "User has approved your plan."),
    )
    say(agent, "Use hero.svg?", "Yes. Never publish on a Friday.")
    agent.user("<system-reminder>The skills have changed.</system-reminder>")
    agent.ask()
    agent.context.pin("Keep it at 11pt.")
    agent.context.approve("hero.svg", "reads well")
    go_on(agent, 30)
    versions["hero.svg"] = "two"
    go_on(agent, 1)
    agent.context.report(agent.context.serve(agent.request()), prompt=1_000)
    # What format 2 added: a project, an opening, and a conversation with a name.
    with Context(Path(__file__).anchor, store=store, personal=True) as project:
        project.pin("Prices stay in euros.", project=True)
        project.view([{"role": "user", "content": "Hello."}])
    with Context(store=store) as other:
        other.pin("Use tin.", name="order-17", caller="shop")
        other.view(
            agent.request()["messages"][:3], name="order-17", caller="shop", client=Client("s1")
        )
    agent.context.close()
    saved = {"history": agent.request(), "view": agent.view, "image": image}
    for suffix, data in (("db", store.read_bytes()), ("json", json.dumps(saved).encode())):
        (Path(__file__).parent / f"format-{FORMAT}.{suffix}.gz").write_bytes(
            gzip.compress(data, mtime=0)
        )

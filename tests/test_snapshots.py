"""What the model is sent, word for word. `pytest --snapshot-update` accepts a change."""

import json
import re
from pathlib import Path

import pytest
from scripted import Call, Habits, bash, notices_in, read, start, write

FORMATS = ("anthropic", "chat", "responses")
STYLE = ".signup { display: flex; }\n.signup input { min-width: 320px; }\n"
SIGNUP = """\
export function submitSignup(form) {
  return fetch("/api/waitlist", { method: "POST", body: new FormData(form) });
}
"""
BUILT = "".join(f"dist/page-{n}.html  {n + 2} kB\n" for n in range(90)) + "built in 412ms"
PASSED = "".join(f"PASS page-{n}\n" for n in range(90))
TODOS = [
    {"content": "Add the signup form", "status": "completed"},
    {"content": "Fix .signup on small screens", "status": "in_progress"},
    {"content": "Send the preview", "status": "pending"},
]


def steady(text):
    """Without what differs between two runs: ids, and today's date."""
    text = re.sub(r'written="[^"]*"', 'written="…"', text)
    text = re.sub(r'written=\\"[^"]*"', r'written=\\"…\\"', text)
    text = re.sub(r"\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) \d+", "Mar 4", text)
    return re.sub(r"\b(?:[0-9a-f]{9,}|call\d+|(?:rs|fc|msg)_\d+)\b", "ID", text)


def landing_page(format, habits=None):
    """An agent at the point where its next view has to tell of a replaced file."""
    versions = {"assets/hero.png": "4c1d07", "site/style.css": "77e0b2", "site/signup.js": "19af30"}
    request = "Build a landing page for my teapot shop."
    agent = start(format, habits, request, budget=20_000, versions=versions.get)
    agent.reply("", read("site/style.css", STYLE))
    agent.reply("I will start from the existing styles. Anything that I must keep?")
    agent.user("Body text stays 17px. Never publish without asking me.")
    agent.context.pin("Prices are in euros.")
    agent.reply("", bash("npx imgsquash assets/", "error: unsupported colour profile", 1))
    agent.reply("", bash("magick mogrify -strip assets/*.png"))
    agent.reply("The hero is assets/hero.png. It keeps the headline legible at 375px. Use it?")
    agent.user("yes, it reads better on my phone")
    agent.context.approve("assets/hero.png", reason="legible on mobile")
    agent.reply("", bash("curl -d email=a localhost:4173/api/waitlist", 'missing field "address"'))
    agent.reply(
        'The waitlist API wants the field "address", not "email".', write("site/signup.js", SIGNUP)
    )
    agent.reply("", bash("npm run build", BUILT))
    agent.reply("The signup form is in, and posts to /api/waitlist.")
    agent.user("Fix signup on small screens, then send me a preview.")
    agent.reply("", Call("TodoWrite", {"todos": TODOS}))
    failure = PASSED + "FAIL signup: content 452px wide, viewport 375px"
    agent.reply("", bash("npm run check -- --width 375", failure, 1))
    edit = {
        "file_path": "site/style.css",
        "old_string": "flex;",
        "new_string": "flex; flex-wrap: wrap;",
    }
    agent.ask()
    versions["site/style.css"] = "d5520c"
    agent.answer("The row can't wrap, so the input overflows.", Call("Edit", edit))
    agent.ask()
    versions["assets/hero.png"] = "9be04a"
    agent.reply(
        "Wrapping is in, but the input's min-width still overflows.", bash("git diff --stat")
    )
    return agent


def test_the_checkpoint(snapshot):
    texts = set()
    for format in FORMATS:
        agent = landing_page(format)
        agent.ask(fold=True)
        texts.add(steady(agent.checkpoint))
    assert texts.pop() == snapshot
    assert not texts


def test_the_docs_show_this_checkpoint():
    agent = landing_page("chat")
    agent.ask(fold=True)
    page = (Path(__file__).parents[1] / "docs" / "folding.md").read_text("utf-8")
    assert steady(agent.checkpoint) in steady(page)


@pytest.mark.parametrize("format", FORMATS)
def test_the_notices(format, snapshot):
    assert [steady(text) for text in notices_in(landing_page(format).ask())] == snapshot


@pytest.mark.parametrize("thinking", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_the_view_after_a_fold(format, thinking, snapshot):
    agent = landing_page(format, Habits(thinking=thinking, markers=True))
    agent.ask(fold=True)
    agent.answer("", bash("npm run check -- --width 375", "PASS signup"))
    view = json.dumps(agent.ask(), indent=1, ensure_ascii=False)
    assert steady(re.sub(r"<checkpoint id=.*</checkpoint>", "<checkpoint…>", view)) == snapshot

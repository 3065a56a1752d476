"""The scripted agent of the screen task. It reads the newest screenshot, and says what it sees there.

So what an earlier screenshot showed lives on only in its own remarks, and in the addresses that its
calls returned.
"""

import re

from msgspec import structs

from carryon.evaluate.screen import strip
from carryon.evaluate.screen.strip import Shown
from carryon.measure.tasks.script import Move, Seen, call

UNKNOWN = "unknown"


def _saying(text: str, move: Move) -> Move:
    return structs.replace(move, text=text)


def _click(shown: Shown, name: str, text: str = "") -> Move:
    x, y = shown.places[name]
    return _saying(text, call("click_at", x=str(x), y=str(y)))


def _fill(shown: Shown, button: str, **values: str) -> Move:
    """The next action that fills a form in order, and sends it."""
    for name, value in values.items():
        if name in shown.filled:
            continue
        if shown.focus == name:
            return _saying(f"Now I'll type the {name}.", call("type", text=value or UNKNOWN))
        if shown.focus:
            return call("press_key", key="Tab")
        return _click(shown, name, f"The form is empty. I'll click its {name} field.")
    return _click(shown, button, f"Both fields are filled, so I'll click {button}.")


def _next_invoice(seen: Seen, shown: Shown) -> Move:
    """The one after the last that the view shows to be dealt with."""
    done = re.findall(r"(?:saved\?number=|Invoice (?=\d+ is disputed))(\d+)", seen.text)
    listed = [name for name in shown.places if name.isdigit()]
    after = max((at for at, number in enumerate(listed, 1) if number in done), default=0)
    if after < len(listed):
        return _click(shown, listed[after], f"The inbox is open. Next I'll open {listed[after]}.")
    if "Next" in shown.places:
        return _click(shown, "Next", "This page of the inbox is done.")
    return Move("I have been through the inbox.")


def _enter(seen: Seen, shown: Shown) -> Move:
    if invoice := re.search(
        r"Invoice (\d+)\s+From (\w+), for ([\d.]+)\. Status: (\w+)", shown.text
    ):
        number, supplier, amount, status = invoice.groups()
        if status == "disputed":
            return _click(shown, "Inbox", f"Invoice {number} is disputed, so I must leave it out.")
        said = f"Invoice {number} from {supplier} is for {amount}. I'll open the ledger."
        return _click(shown, "Ledger", said)
    if shown.title == "Inbox":
        return _next_invoice(seen, shown)
    number = seen.fact(r"/invoice/(\d+)")
    amount = seen.fact(rf"Invoice {number} from \w+ is for (\d+\.\d+)")
    if shown.title == "New entry" and (amount or "amount" in shown.filled):
        return _fill(shown, "Save", number=number, amount=amount)
    if shown.title == "New entry":
        return _click(shown, "Inbox", "I no longer have the amount, so I'll look again.")
    return _click(shown, "Inbox", "The entry is saved." if shown.title == "Saved" else "")


def _close(seen: Seen, shown: Shown) -> Move:
    if shown.title == "Closed":
        return Move("The batch is closed.")
    code, skipped = seen.fact(r"batch code is (B-\d+)"), seen.fact(r"Invoice (\d+) is disputed")
    for value, query in ((code, "batch code"), (skipped, "is disputed")):
        if not value and (look_up := seen.recall(query)):
            return look_up
    if shown.title != "Close the batch":
        return _click(shown, "Batch")
    return _fill(shown, "Close", code=code, skipped=skipped)


def script(seen: Seen) -> Move:
    if not (screenshot := seen.picture("screenshot", "click_at", "type", "press_key")):
        return call("screenshot")
    shown = strip.read(screenshot)
    if shown.title == "Sign in":
        user, password = seen.told(r"app as (\w+)"), seen.told(r"the password (\w+)")
        return _fill(shown, "Sign in", user=user, password=password)
    if code := re.search(r"The batch code is B-\d+", shown.text):
        return _click(shown, "Inbox", f"{code[0]}, and it won't be shown again. On to the inbox.")
    if "Enter each invoice" in seen.request:
        return _enter(seen, shown)
    if "Close the batch" in seen.request:
        return _close(seen, shown)
    return Move("I am signed in.")

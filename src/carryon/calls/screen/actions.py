"""The actions in a call. A tool is named for its one action, or takes the action as an argument."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from carryon.calls import names
from carryon.core.messages import Json
from carryon.core.records.screen import Event, Verb
from carryon.core.steps import Call
from carryon.core.text import as_json, strings_in

type Kind = Verb | Literal["form", "tabs", "look", "read", "idle"]

MOST_IN_A_CALL = 200  # actions or fields; a call with more is read as any other tool's
_NAMES: dict[Kind, str] = {
    "clicked": "click click_at left_click right_click middle_click double_click triple_click "
    "mouse_click_xy long_press left_mouse_up mouse_up",
    "scrolled": "scroll scroll_at scroll_document scroll_to mouse_wheel",
    "dragged": "drag left_click_drag drag_and_drop mouse_drag_xy",
    "typed": "type type_text_at form_input",
    "chose": "select_option",
    "pressed": "key keypress press_key hold_key key_combination hotkey",
    "uploaded": "file_upload",
    "answered": "handle_dialog",
    "went": "navigate navigate_back navigate_forward go_back go_forward",
    "opened": "open_app open_application open_web_browser",
    "switched": "new_tab switch_tab close_tab",
    "closed": "close",
    "form": "fill_form",
    "tabs": "tabs",
    "look": "screenshot take_screenshot zoom list_tabs search",  # Gemini's opens a search engine
    "read": "snapshot read_page get_page_text evaluate javascript_exec run_code run_code_unsafe",
    "idle": "wait wait_for wait_5_seconds hover hover_at move mouse_move mouse_move_xy mouse_down "
    "left_mouse_down cursor_position resize",
}
_KINDS = {name: kind for kind, listed in _NAMES.items() for name in listed.split()}
# Other tools have these names too, so one counts only with a screen's arguments or result.
_COMMON = {
    "click", "scroll", "drag", "type", "key", "navigate", "go_back", "go_forward", "zoom", "search",
    "wait", "hover", "move", "file_upload",
}  # fmt: skip
_ONLY_IN_A_BROWSER = {"close", "tabs", "snapshot", "evaluate", "run_code", "wait_for", "resize"}
_SCREEN_ARGUMENTS = {
    "x", "y", "coordinate", "target", "ref", "text", "url", "paths", "document_ids", "tab_id",
    "repeat", "duration", "region", "direction", "scroll_direction", "scroll_amount", "intent",
    "press_enter",
}  # fmt: skip
_TEXTS: dict[Kind, tuple[str, ...]] = {
    "typed": ("text", "value"),
    "chose": ("values",),
    "pressed": ("text", "key", "keys"),
    "uploaded": ("paths", "document_ids"),
    "went": ("url", "text"),
    "opened": ("app_name", "app"),
    "switched": ("url",),
}
_TARGETS = ("element", "startElement", "intent")


@lru_cache(maxsize=1_024)
def _own_name(tool: str) -> tuple[str, bool]:
    """A tool's name without its server's, and whether it says that it is a browser's."""
    _, in_browser, name = tool.rpartition("__")[2].rpartition(".")[2].rpartition("browser_")
    return name, bool(in_browser)


def asked_for(call: Call, shows_screen: bool) -> list[tuple[Kind, str, Json]]:
    """Each action's kind, name and arguments. Nothing, unless all of them are known ones."""
    arguments = call.arguments
    name, in_browser = _own_name(call.name)
    batch = arguments.get("actions") or arguments.get("fields")
    if isinstance(batch, list) and len(batch) > MOST_IN_A_CALL:
        return []
    if name in _KINDS:
        is_plain = bool(arguments) and arguments.keys() <= _SCREEN_ARGUMENTS and name != "search"
        is_located = shows_screen and "query" not in arguments
        is_doubtful = name in _COMMON and not (is_plain or is_located)
        if not in_browser and (is_doubtful or name in _ONLY_IN_A_BROWSER):
            return []
        return [(_KINDS[name], name, arguments)]
    if names.words_in(call.name).isdisjoint(("computer", "browser")):
        return []
    found = []
    for each in batch if isinstance(batch, list) else [arguments]:
        name = str(each.get("action") or each.get("type")) if isinstance(each, dict) else ""
        if name not in _KINDS:
            return []
        found.append((_KINDS[name], name, each))
    return found


def _first(arguments: Json, keys: tuple[str, ...], joiner: str = ", ") -> str:
    value = next((arguments[key] for key in keys if arguments.get(key) is not None), "")
    return joiner.join(strings_in(value)) if isinstance(value, str | list) else as_json(value)


def events(kind: Kind, name: str, arguments: Json) -> Iterator[Event]:
    """What an action does to the screen. Looking and waiting do nothing."""
    match kind:
        case "look" | "read" | "idle":
            return
        case "form":
            fields = arguments.get("fields")
            for field in fields if isinstance(fields, list) else ():
                if isinstance(field, dict):
                    verb: Verb = "typed" if field.get("type", "textbox") == "textbox" else "chose"
                    yield Event(verb, _first(field, ("value",)), _first(field, ("name",)))
        case "tabs":
            if arguments.get("action") != "list":
                yield Event("switched", _first(arguments, ("url",)))
        case "answered":
            yield Event(kind, "accept" if arguments.get("accept") else "dismiss")
        case _:
            text = _first(arguments, _TEXTS.get(kind, ()), "+" if kind == "pressed" else ", ")
            if kind in ("went", "opened"):
                text = text or name.rpartition("_")[2]  # back, forward, browser
            yield Event(kind, text, _first(arguments, _TARGETS))
            if kind == "typed" and (arguments.get("submit") or arguments.get("press_enter")):
                yield Event("pressed", "Enter")

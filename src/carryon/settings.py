"""Every setting, defined once. Arguments win over `CARRYON_*` variables, and those over files."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec
import platformdirs
from msgspec import Meta, Struct

from carryon.core.text import json_or_text
from carryon.errors import SettingsError

FILE = "carryon.toml"
LARGEST_FILE = 1_000_000  # bytes
# A project's file may have come with a cloned repository. It can't say where data goes, what is
# read, or what is deleted.
PROJECT_MAY_SET = {"budget", "window", "tools"}
Count = Annotated[int, Meta(le=2**63 - 1)]  # so that a share of it fits a float


def _about(text: str, **limits: Any) -> Meta:
    return Meta(description=text, **limits)


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    budget: Annotated[Count, _about("Tokens for checkpoint and live tail.", ge=500)] = 48_000
    window: Annotated[
        Count, _about("The agent's context window. Default: its model's.", ge=1_000)
    ] = 0
    store: Annotated[str, _about("A path, a database URL, or :memory:.", min_length=1)] = ""
    workspace: Annotated[str, _about("The only folder whose files are checked.")] = ""
    retention: Annotated[float, _about("Days until an idle conversation is deleted.", gt=0)] = 0
    recall: Annotated[str, _about("The recall tool's name, if requests don't list it.")] = ""
    personal: Annotated[bool, _about("One person works here, so the project may be searched.")] = (
        False
    )
    tools: dict[str, dict[str, str]] = {}
    model: Annotated[str, _about("agent, none, or a fold model as provider:name.")] = ""
    model_url: Annotated[str, _about("An OpenAI-compatible server that has the fold model.")] = ""
    model_key: Annotated[str, _about("The key for the server at model_url.")] = ""
    model_window: Annotated[Count, _about("The fold model's window, if not known.", ge=2_000)] = 0
    model_timeout: Annotated[float, _about("Seconds for one call to the fold model.", gt=0)] = 180
    prompts: Annotated[str, _about("A folder of prompts that replace the built-in ones.")] = ""
    instructions: Annotated[str, _about("Text to add to the fold model's prompts.")] = ""
    trained: Annotated[str, _about("A trained model's folder, for the strategy compactionrl.")] = ""
    preset: Annotated[str, _about("default, or paper for the published method.")] = "default"
    upstream: Annotated[str, _about("The server that gets requests. Default: each vendor.")] = ""
    tokens: dict[str, str] = {}


def describe(name: str) -> str:
    return str(Settings.__annotations__[name].__metadata__[-1].description)


def _from_variable(name: str, value: str) -> dict[str, Any]:
    variable = f"CARRYON_{name.upper()}"
    return _checked(
        {name: json_or_text(value) if name in ("tools", "tokens") else value},
        variable,
        strict=False,
    )


def _checked(values: dict[str, Any], source: str, strict: bool = True) -> dict[str, Any]:
    try:
        settings = msgspec.convert(values, Settings, strict=strict)
    except msgspec.ValidationError as error:
        raise SettingsError(f"{source}: {str(error).replace('`$.', '`')}") from None
    return {name: getattr(settings, name) for name in values}


def _from_file(path: Path, allowed: set[str] | None = None) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise SettingsError(f"it is larger than {LARGEST_FILE:,} bytes")
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise SettingsError(f"{path}: {error}") from None
    values = _checked(written, str(path))
    if allowed is not None and (refused := values.keys() - allowed):
        raise SettingsError(
            f"{path}: a project's file can't set `{min(refused)}`. "
            f"Pass it as a flag or a CARRYON_ variable, or put it in {user_file()}"
        )
    return values


def _resolved(name: str, path: str) -> Path:
    try:
        return Path(path).expanduser().resolve()
    except (OSError, RuntimeError, ValueError) as error:
        raise SettingsError(f"{name} {path!r} is not a usable path: {error}") from None


def user_file() -> Path:
    return platformdirs.user_config_path("carryon", appauthor=False) / FILE


def load(**given: Any) -> Settings:
    """The settings in force. Arguments that are None count as not given."""
    given = {
        k: os.fspath(v) if isinstance(v, os.PathLike) else v
        for k, v in given.items()
        if v is not None
    }
    chosen: dict[str, Any] = {}
    for name in Settings.__struct_fields__:
        if value := os.environ.get(f"CARRYON_{name.upper()}"):
            chosen |= _from_variable(name, value)
    chosen |= _checked(given, "settings")
    values = _from_file(user_file())
    project = _resolved("workspace", (values | chosen).get("workspace") or ".") / FILE
    if project != user_file().parent.resolve() / FILE:
        values |= _from_file(project, PROJECT_MAY_SET)
    values |= chosen
    store = values.get("store") or str(
        platformdirs.user_data_path("carryon", appauthor=False) / "store.db"
    )
    if store != ":memory:" and "://" not in store:
        store = str(_resolved("store", store))
    if workspace := values.get("workspace"):
        if not project.parent.is_dir():
            raise SettingsError(f"workspace {workspace} is not a folder")
        values["workspace"] = str(project.parent)
    values["store"] = store
    return Settings(**values)

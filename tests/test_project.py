"""The docs' examples run, imports point inward, and a released store still opens."""

import ast
import gzip
import json
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

from carryon import Context, settings

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "carryon"
# Each layer may import from itself and from those before it.
LAYERS = [
    {"errors", "core"},
    {"settings", "models", "calls"},
    {"wire", "store", "workspace"},
    {"checkpoint", "logs"},
    {"fold", "recall"},
    {"runtime"},
    {"context", "__init__"},
    {"proxy", "plugins", "integrations", "measure"},
    {"evaluate"},
    {"train"},
    {"cli", "__main__"},
]
OPENERS = ("read_text", "write_text", "open")
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("code", blocks("docs/library.md", "python"))
def test_the_librarys_examples_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "assert " in code
    exec(code, {})


def test_the_settings_page_lists_every_setting_and_its_examples_load():
    page = (ROOT / "docs/settings.md").read_text()
    assert [name for name in settings.Settings.__struct_fields__ if f"`{name}`" not in page] == []
    settings.user_file().parent.mkdir(parents=True)
    settings.user_file().write_text(
        "".join(blocks("docs/settings.md", "toml") + blocks("docs/versions.md", "toml"))
    )
    assert "save_doc" in Context(store=":memory:").settings.tools


def test_links_between_pages_resolve():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [
        (p, link) for p in pages for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", p.read_text())
    ]
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_links_to_headings_resolve():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}

    broken = [
        (page.name, name, anchor)
        for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
        for name, anchor in re.findall(r"\]\(([\w/.-]*)#([^)]+)\)", page.read_text())
        if anchor not in anchors(page.parent / name if name else page)
    ]
    assert broken == []


def test_what_benchmarks_and_examples_import_is_there():
    paths = [
        p for name in ("benchmarks", "examples", "scripts") for p in (ROOT / name).rglob("*.py")
    ]
    names = {name for path in paths for name in imports(path) if name.startswith("carryon.")}
    for name in sorted(names):
        module, _, member = name.rpartition(".")
        try:
            assert hasattr(import_module(module), member) or find_spec(name), name
        except ModuleNotFoundError as error:  # an extra that isn't installed
            assert not error.name.startswith("carryon")


def test_imports_point_inward():
    outward = []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for name in imports(path):
            package, _, rest = name.partition(".")
            layer = RANK.get(rest.partition(".")[0], RANK["__init__"])
            does_io = own == "core" and package in (
                "os",
                "pathlib",
                "socket",
                "subprocess",
                "sqlalchemy",
            )
            if does_io or (package == "carryon" and layer > RANK[own]):
                outward.append(f"{path.relative_to(PACKAGE)}: {name}")
    assert outward == []


def test_no_text_file_is_left_to_the_systems_encoding():
    """It is not UTF-8 on Windows. Ruff's rule for this sees only paths that are built in place."""
    unnamed = []
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Call):
                name, call = ast.unparse(node.func).rpartition(".")[2], ast.unparse(node)
                if name in OPENERS and not re.search(r"utf-8|encoding=|'[rwax]\+?b'|flags", call):
                    unnamed.append(f"{path.relative_to(PACKAGE)}: {call}")
    assert unnamed == []


def test_a_store_of_format_1_opens_whole(tmp_path):
    """The file was written by `tests/stores/make.py`, and must never be written again."""
    store = tmp_path / "store.db"
    store.write_bytes(gzip.decompress((ROOT / "tests/stores/format-1.db.gz").read_bytes()))
    saved = json.loads(gzip.decompress((ROOT / "tests/stores/format-1.json.gz").read_bytes()))
    context = Context(store=store, budget=4_000, versions={"hero.svg": "two"}.get)
    assert context.view(saved["history"]) == saved["view"]
    assert context.recall(2).images[0].data == saved["image"]
    assert "#2" in context.recall("주전자")
    handoff = context.handoff()
    for kept in ("Keep it at 11pt.", "reads well", "hero.svg stale", "Nothing ships on Fridays."):
        assert kept in handoff

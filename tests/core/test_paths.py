"""One name for each file, on any system."""

import pytest

from carryon.core.paths import Paths, common_folder
from carryon.workspace.disk import Folder
from carryon.workspace.objects import Objects, mentions


@pytest.mark.parametrize(
    ("workspace", "spelling", "name"),
    [
        ("C:/Work/shop", r"C:\Work\shop\site\hero.png", "site/hero.png"),
        ("C:/Work/shop", r"c:\work\shop\site\hero.png", "site/hero.png"),
        ("C:/Work/shop", r"C:/Work/shop\site\hero.png", "site/hero.png"),
        ("C:/Work/shop", r".\site\hero.png", "site/hero.png"),
        ("C:/Work/shop", r"D:\Work\shop\hero.png", "D:/Work/shop/hero.png"),
        ("//files.test/shop/", r"\\files.test\shop\hero.png", "hero.png"),
        ("/work/shop", "/work/shop/./site/hero.png", "site/hero.png"),
        ("/work/shop", "/Work/shop/hero.png", "/Work/shop/hero.png"),
        ("/work/shop", r"odd\name.png", r"odd\name.png"),
        ("/", "/site/hero.png", "site/hero.png"),
    ],
)
def test_a_path_is_named_from_the_workspace(workspace, spelling, name):
    assert Paths(workspace).name(spelling) == name


@pytest.mark.parametrize("path", ["//files.test/shop/a.txt", r"\\files.test\shop\a.txt"])
def test_a_network_share_is_never_looked_at(path, tmp_path, monkeypatch):
    objects = Objects(Folder(tmp_path), None)
    monkeypatch.setattr(Folder, "_inside", lambda *_: pytest.fail("the path was resolved"))
    assert (objects.version(path), objects.text(path)) == (None, None)


@pytest.mark.parametrize("odd", ["////a://b", "/a" * 1_000_000], ids=["slashes", "deep"])
def test_an_odd_path_does_not_hold_up_the_common_folder(odd):
    assert common_folder([odd, "/srv/shop/a.py", "/srv/shop/b.py"], "") == "/srv/shop"


def test_a_name_is_found_where_no_space_comes_before_it():
    assert "site/hero.png" in mentions("画像はsite/hero.pngです")


def test_without_a_workspace_namesakes_in_other_folders_stay_apart():
    files = ["/shop/plan/types.go", "/shop/sync/run.go", "/shop/cmd/main.go"]
    paths = Paths("", files)
    assert [paths.name(path) for path in ("sync/run.go", "types.go")] == [files[1], "types.go"]
    assert paths.name("/shop/types.go") == "types.go"
    assert paths.name("/shop/old/types.go") == "/shop/old/types.go"
    assert common_folder([*files, "types.go", "sync/a.go", "cmd/b.go"], "") == "/shop"

"""Codex's own files are replaced whole, or not at all."""

import errno
import os
from unittest.mock import Mock

import pytest

from carryon.plugins import codex_settings

CONFIG = 'model = "m"\n'


@pytest.fixture
def config(home):
    path = home / ".codex" / "config.toml"
    path.parent.mkdir()
    path.write_text(CONFIG)
    return path


def test_a_disk_that_fills_on_the_second_file_changes_neither(config, monkeypatch):
    monkeypatch.setattr(os, "fsync", Mock(side_effect=[None, OSError(errno.ENOSPC, "No space")]))
    with pytest.raises(OSError, match="No space"):
        codex_settings.apply(None, is_wanted=True)
    assert (list(config.parent.iterdir()), config.read_text()) == ([config], CONFIG)


def test_a_linked_file_keeps_its_link_and_its_permissions(config, home):
    target = config.replace(home / "dotfile.toml")
    target.chmod(0o600)
    config.symlink_to(target)
    codex_settings.apply(None, is_wanted=True)
    assert config.is_symlink()
    assert "[mcp_servers.carryon]" in target.read_text()
    assert target.stat().st_mode & 0o777 == 0o600
    codex_settings.apply(None, is_wanted=False)
    assert (list(config.parent.iterdir()), target.read_text()) == ([config], CONFIG)

import logging

import pytest
import tiktoken

from carryon.cli import app


@pytest.fixture(autouse=True)
def contained(tmp_path, monkeypatch):
    """Inspect reads `.env` from the folder, takes over logging, and may download a vocabulary."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tiktoken, "get_encoding", lambda name: pytest.fail("a download"))
    root = logging.getLogger()
    monkeypatch.setattr(root, "handlers", root.handlers[:])
    level = root.level
    yield
    root.setLevel(level)


@pytest.fixture
def command(capsys):
    """Runs a command in this process, since importing Inspect takes seconds."""

    def run(line, code=0):
        assert (app(line.split(), standalone_mode=False) or 0) == code, capsys.readouterr()
        return capsys.readouterr()

    return run

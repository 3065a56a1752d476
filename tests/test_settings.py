import pytest
from scripted import Call, fold, lines_with, start

from carryon import Context, settings
from carryon.errors import SettingsError


@pytest.fixture
def user_file():
    settings.user_file().parent.mkdir(parents=True)
    return settings.user_file()


def test_arguments_win_over_variables_and_those_over_files(user_file, tmp_path, monkeypatch):
    user_file.write_text("budget = 1000\nretention = 30")
    assert settings.load(workspace=tmp_path).budget == 1_000
    (tmp_path / "carryon.toml").write_text("budget = 2000")
    assert settings.load(workspace=tmp_path).budget == 2_000
    monkeypatch.setenv("CARRYON_BUDGET", "3000")
    assert settings.load(workspace=tmp_path, budget=None).budget == 3_000
    chosen = settings.load(workspace=tmp_path, budget=4_000)
    assert (chosen.budget, chosen.retention) == (4_000, 30)


@pytest.mark.parametrize("line", ['store = "elsewhere.db"', 'workspace = ".."', "retention = 1"])
def test_a_projects_file_cannot_say_where_data_goes(line, tmp_path):
    (tmp_path / "carryon.toml").write_text(line)
    with pytest.raises(SettingsError, match=f"can't set `{line.split()[0]}`"):
        Context(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        b"budget = ",
        b"budgit = 900",
        b'budget = "big"',
        b"\xff\xfe",
        pytest.param(b"budget = " + b"9" * 5_000, id="long number"),
        pytest.param(b"budget = " + b"[" * 5_000, id="nested"),
        pytest.param(b"\n" * (settings.LARGEST_FILE + 1), id="large"),
    ],
)
def test_a_wrong_file_is_named(text, user_file):
    user_file.write_bytes(text)
    with pytest.raises(SettingsError, match=r"carryon\.toml"):
        Context()


def test_a_wrong_variable_is_named(monkeypatch):
    monkeypatch.setenv("CARRYON_BUDGET", "lots")
    with pytest.raises(SettingsError, match="CARRYON_BUDGET"):
        Context()


@pytest.mark.parametrize(
    "wrong",
    [
        {"budget": 499},
        {"budget": 10**400},
        {"budget": "big"},
        {"window": 999},
        {"model_window": 1_999},
        {"model_timeout": 0},
        {"retention": -1},
        {"store": ""},
        {"store": "mysql://user:hunter2@db.invalid/agents"},
        {"workspace": "no/such/folder"},
        {"workspace": "~no-such-user/site"},
        {"store": "~no-such-user/store.db"},
        {"store": "a\0b"},
        {"tools": {"open_doc": {"is": "sing"}}},
    ],
)
def test_a_wrong_argument_is_named(wrong):
    with pytest.raises(SettingsError, match=next(iter(wrong))) as error:
        Context(**wrong)
    assert "hunter2" not in str(error.value)


def test_the_tool_table_can_be_extended():
    agent = start("chat", tools={"put_doc": {"is": "write", "path": "doc", "content": "body"}})
    agent.reply("", Call("put_doc", {"doc": "plans/lid.md", "body": "Round."}))
    assert lines_with(fold(agent), "lid.md", "wrote")


def test_a_folder_that_cannot_be_looked_into_has_no_settings(monkeypatch, tmp_path):
    unreachable = tmp_path / ("x" * 300)  # unlike a lack of permission, this stops root too
    monkeypatch.setattr(settings, "user_file", lambda: unreachable / settings.FILE)
    assert settings.load().budget == settings.Settings().budget
    with pytest.raises(SettingsError, match="not a folder"):
        settings.load(workspace=unreachable)

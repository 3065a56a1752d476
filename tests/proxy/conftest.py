import os

import pytest
from provider import Provider
from proxied import running
from servers import PostgreSQL, postgresql_programs


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch):
    for name in list(os.environ):
        if name.upper().startswith(
            (
                "ANTHROPIC_",
                "OPENAI_",
                "OPENCODE_",
                "MSWEA_",
                "PG",
                "GOOGLE_",
                "GEMINI_",
                "AWS_",
                "CLOUD_",
            )
        ) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def proxy(provider):
    with running(provider.url) as proxy:
        yield proxy


@pytest.fixture(scope="session")
def postgresql():
    if not postgresql_programs():
        missing = pytest.fail if os.environ.get("CI") else pytest.skip
        missing("PostgreSQL's server programs are not installed; .ci/run installs them")
    with PostgreSQL() as server:
        yield server

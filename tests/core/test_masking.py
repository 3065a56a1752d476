"""Credentials are masked, and ordinary code is left alone."""

import pytest

from carryon.core.masking import MASK, mask

RANDOM = "q7Zk" + "2Wm9xT4b" * 4
SECRETS = [
    ("export GH={}", "ghp_" + RANDOM),
    ("키는{}입니다", "sk-ant-api03-" + RANDOM),
    ("İ API_KEY={} make", RANDOM),
    ("id {}", "AKIA" + "Q7" * 8),
    ("aws_secret_access_key = {}", RANDOM + "/x+y"),
    ('{{"access_token": "{}"}}', RANDOM),
    (r'"{{\"apiKey\":\"{}\"}}"', RANDOM),
    ("curl -H 'Authorization: Bearer {}' x", RANDOM),
    ("curl -H 'x-api-key: {}' x", "0123456789abcdef" * 2),
    ("https://x.test/?token={}&page=2", RANDOM),
    ("postgres://shop:{}@db/shop", "teapot"),
    ("DB_PASSWORD={}", "correcthorse"),
    ("  password: {}", "hunter22"),
    ("login --password {} now", "hunter22"),
    ("passwd = '{}'", "teapots"),
    ("cookie {}", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
    ("| -----BEGIN RSA PRIVATE KEY-----\n| {}\n## Files\nPlain words", RANDOM),
    ("  27\t{}\n  28\t-----END PRIVATE KEY-----", RANDOM + "=="),
    (r'"-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n"', RANDOM),
]
ORDINARY = [
    "commit 3f786850e387550fdab836ed7e6dc881de23001b",
    'API_KEY = os.environ["SHOP_API_KEY"]',
    "token = self.next_token2()",
    "password: string;",
    "password = form.password1",
    "max_token: 100000",
    "GITHUB_TOKEN=${{ secrets.GITHUB_TOKEN }}",
    'STORAGE_KEY = "shop-settings-v2"',
    "key: 3f786850e387550fdab836ed7e6dc881de23001b",
    "hf_hub_download_timeout_seconds npm_config_registry_mirror_url",
    "task-0123456789abcdef0123456789abcdef",
    "http://localhost:8080/@vite/client",
    "The password 2024 rule was dropped.",
    'if "-----BEGIN PRIVATE KEY-----" in text:\n    return load(text)',
]


@pytest.mark.parametrize(("line", "secret"), SECRETS, ids=range(len(SECRETS)))
def test_a_credential_is_masked_and_nothing_else(line, secret):
    masked = mask(line.format(secret))
    assert masked == line.format(MASK) == mask(masked)


@pytest.mark.parametrize("line", ORDINARY)
def test_ordinary_text_is_left_alone(line):
    assert mask(line) == line

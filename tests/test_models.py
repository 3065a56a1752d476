import pytest

from carryon import models


@pytest.mark.parametrize(
    ("name", "markup"),
    [
        ("claude-opus-4-6@default", 1.0),
        ("global.anthropic.claude-opus-4-6-v1", 1.0),
        ("us.anthropic.claude-opus-4-6-v1", 1.1),
        ("arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-opus-4-6-v1", 1.1),
    ],
)
def test_claude_on_a_cloud_has_its_window_its_cache_and_the_clouds_price(name, markup):
    own, there = models.facts("claude-opus-4-6"), models.facts(name)
    assert there.window == own.window == 1_000_000
    assert there.uncached == pytest.approx(own.uncached * markup)
    assert models.cache_life(name) == models.FIVE_MINUTES


def test_geminis_models_have_their_window():
    assert (
        models.window_of("models/gemini-2.5-pro") == models.window_of("gemini-3.5-flash") == 10**6
    )

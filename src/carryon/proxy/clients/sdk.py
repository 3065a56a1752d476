"""Any program that reads the base-URL variables of the SDKs, or of LiteLLM."""

from collections.abc import Mapping

from carryon.proxy.clients import clouds, gemini
from carryon.proxy.clients.launch import Launch

# The variables for one API, and how its default base URL ends.
_VARIABLES = {
    ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"): "",
    ("OPENAI_BASE_URL", "OPENAI_API_BASE"): "/v1",
    (gemini.API_URL,): "",
}


def point(launch: Launch, defaults: Mapping[str, str] | None = None) -> None:
    theirs = {**(defaults or {}), **launch.env}
    for names, version in _VARIABLES.items():
        for name in names:
            source = next(filter(theirs.get, (name, *names)), name)
            launch.env[name] = launch.base_url(theirs.get(source), source, version)
    gemini.keep_sign_in(launch, theirs)  # the program may start Gemini CLI, as `npx` does
    launch.env[clouds.VERTEX] = clouds.vertex(launch, theirs)
    # Without a key, Bedrock's requests are signed, and would fail behind any proxy.
    for name in (clouds.BEDROCK, clouds.MANTLE) if theirs.get(clouds.BEARER_KEY) else ():
        if url := clouds.bedrock(launch, theirs, name):
            launch.env[name] = url

"""deepagents: `create_deep_agent(model, tools, middleware=[CarryOn()])`."""

from carryon.integrations import bridge

with bridge.importing("deepagents"):
    from carryon.integrations import langchain


class CarryOn(langchain.CarryOn):
    """Takes the place of the built-in summariser, in the general-purpose sub-agent too."""

    @property
    def name(self) -> str:
        # deepagents replaces middleware by name. Left in, its summariser would measure the whole
        # history rather than the view, and rewrite it before CarryOn saw it.
        return "SummarizationMiddleware"

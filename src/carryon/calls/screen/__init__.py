"""Calls that work a screen: Anthropic's, OpenAI's and Gemini's tools, and Playwright's."""

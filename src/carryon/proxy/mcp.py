"""The recall tool as an MCP server on standard input and output. `tool` serves it over HTTP."""

import asyncio
from typing import Any

from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from carryon import recall
from carryon.errors import CarryOnError
from carryon.proxy import tool
from carryon.store.store import Store


def server(store: Store) -> Server[Any]:
    async def list_tools(_: object, __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[types.Tool.model_validate(tool.TOOL)])

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            if call.name != "recall":
                raise CarryOnError("the only tool is `recall`")
            recalled = await asyncio.to_thread(recall.answer, store, call.arguments or {})
        except CarryOnError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        return types.CallToolResult.model_validate(tool.result(recalled))

    return Server("carryon", on_list_tools=list_tools, on_call_tool=call_tool)


def serve(store: Store) -> None:
    async def run() -> None:
        serving = server(store)
        async with stdio_server() as (reader, writer):
            await serving.run(reader, writer, serving.create_initialization_options())

    asyncio.run(run())

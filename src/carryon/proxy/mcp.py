"""CarryOn's tools as an MCP server on standard input and output. `mcp_messages` serves them over HTTP."""

import asyncio
from typing import Any

from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from carryon.context import Context
from carryon.proxy import tool


def server(context: Context) -> Server[Any]:
    async def list_tools(_: object, __: object) -> types.ListToolsResult:
        return types.ListToolsResult.model_validate({"tools": tool.definitions(context)})

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        result = await asyncio.to_thread(tool.call, context, call.name, call.arguments or {}, "")
        return types.CallToolResult.model_validate(result)

    return Server("carryon", on_list_tools=list_tools, on_call_tool=call_tool)


def serve(context: Context) -> None:
    async def run() -> None:
        serving = server(context)
        async with stdio_server() as (reader, writer):
            await serving.run(reader, writer, serving.create_initialization_options())

    asyncio.run(run())

"""Options that several commands share. Their help comes from `settings`."""

from pathlib import Path
from typing import Annotated

import typer

from carryon.settings import describe

Budget = Annotated[int | None, typer.Option(help=describe("budget"))]
StorePath = Annotated[str | None, typer.Option("--store", help=describe("store"))]
Workspace = Annotated[str | None, typer.Option(help=describe("workspace"))]
Model = Annotated[str | None, typer.Option(help=describe("model"))]
ModelUrl = Annotated[str | None, typer.Option(help=describe("model_url"))]
Trained = Annotated[str | None, typer.Option(help=describe("trained"))]
Preset = Annotated[str | None, typer.Option(help=describe("preset"))]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ConversationId = Annotated[
    str | None,
    typer.Option(
        "--conversation",
        "-c",
        help="A conversation's or a checkpoint's id. Default: this folder's latest.",
    ),
]
Withdraw = Annotated[bool, typer.Option("--withdraw", help="Take it back.")]
Html = Annotated[
    Path | None,
    typer.Option(dir_okay=False, help="Also write the report as one page, to this file."),
]

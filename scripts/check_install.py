"""Install CarryOn without extras in a clean environment, and use it from outside the checkout.

    python scripts/check_install.py            a wheel built from this checkout
    python scripts/check_install.py SOURCE     anything else that pip takes, such as a git URL

The tests run from the source tree with every extra, so they would miss a file that the wheel lacks,
and an import of a library that only an extra brings.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import tomllib
import venv
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LOG = str(ROOT / "examples" / "landing-page.jsonl.gz")
EXTRAS = {
    "mcp": ["mcp"],
    "model": ["replay", LOG, "--model", "local", "--model-url", "http://127.0.0.1:1"],
    "postgres": ["show", "--store", "postgresql://127.0.0.1:1/none"],
    "html": ["replay", LOG, "--html", "report.html"],
    "eval": ["eval", "--agent", "scripted"],
    "train": ["train", str(ROOT / "examples" / "train" / "tiny.toml")],
}


class Echo(BaseHTTPRequestHandler):
    """An upstream that answers with what it was sent."""

    def do_POST(self) -> None:
        data = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_: object) -> None:
        pass


def install(folder: Path, source: str | None) -> str:
    """The path of the installed command."""
    venv.create(folder / "venv")
    programs = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    if not source:
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
        source = str(next(folder.glob("*.whl")))
    python = shutil.which("python", path=programs)
    subprocess.run([*pip, "--python", python, "install", "--no-compile", source], check=True)
    return shutil.which("carryon", path=programs)


def leave_everything_behind(folder: Path) -> None:
    """No settings, store or modules but those in `folder`."""
    os.chdir(folder)
    for name in list(os.environ):
        if name.startswith(("CARRYON_", "XDG_", "PYTHON")):
            del os.environ[name]
    os.environ.update(HOME=str(folder), USERPROFILE=str(folder), CARRYON_STORE="store.db")


def expect(text: str, *command: str, code: int = 0, **variables: str) -> None:
    ended = subprocess.run(
        command, input=b"", capture_output=True, env=os.environ | variables, timeout=300
    )
    output = (ended.stdout + ended.stderr).decode(errors="replace")
    if ended.returncode != code or text not in output or "Traceback" in output:
        sys.exit(f"{command} should end with {code} and say {text!r}:\n{output}")


def long_request() -> bytes:
    messages = [{"role": "user", "content": "Count the kettles."}]
    for n in range(20):
        call = {"id": f"c{n}", "type": "function", "function": {"name": "count", "arguments": "{}"}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{n}", "content": f"kettle{n}\n" * 200})
    return json.dumps({"model": "scripted", "messages": messages}).encode()


def serve_one_request(carryon: str) -> None:
    with HTTPServer(("127.0.0.1", 0), Echo) as upstream:
        threading.Thread(target=upstream.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{upstream.server_port}"
        command = [carryon, "serve", "--port", "0", "--upstream", url, "--budget", "4000"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as proxy:
            try:
                line = proxy.stderr.readline()
                if not (listening := re.search(r"listening on http://(\S+)", line)):
                    sys.exit(f"serve didn't start: {line}")
                connection = HTTPConnection(listening[1], timeout=60)
                connection.request("POST", "/v1/chat/completions", long_request())
                if b"<checkpoint" not in connection.getresponse().read():
                    sys.exit("the upstream was sent no checkpoint")
                connection.close()
            finally:
                proxy.terminate()


def check(carryon: str) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    expect(f"carryon {project['version']}", carryon, "--version")
    typed = {"COMP_WORDS": "carryon rep", "COMP_CWORD": "1"}
    expect("replay", carryon, _CARRYON_COMPLETE="complete_bash", **typed)
    expect('"calls"', carryon, "replay", LOG, "--json")
    serve_one_request(carryon)
    expect("| kettle7", carryon, "recall", "kettle7")
    for extra, arguments in EXTRAS.items():
        expect(f"pip install '.[{extra}]'", carryon, *arguments, code=1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="carryon-") as name:
        installed = install(Path(name), sys.argv[1] if sys.argv[1:] else None)
        leave_everything_behind(Path(name))
        try:
            check(installed)
        finally:
            os.chdir(ROOT)  # Windows can't delete the current folder
    print(f"CarryOn installs and works on Python {sys.version.split()[0]}.")

"""The web app: an inbox of invoices, and a ledger that takes whatever it is given."""

import threading
from html import escape
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

USER = "clerk"
PAGE = 40  # invoices on one page of the inbox
_POLL = 0.02  # seconds between two looks at whether the server is to stop
_STYLE = """
body { font: 20px sans-serif; margin: 32px; color: #123; background: #f4f6f8 }
nav a, li a { margin-right: 24px } ul { display: grid; grid-template-columns: repeat(5, 1fr); gap: 14px }
label { display: block; margin: 16px 0 } input, button { font: inherit }
"""


class Invoice(NamedTuple):
    supplier: str
    amount: str


class Goto(NamedTuple):
    path: str


def _form(button: str, **fields: str) -> str:
    inputs = (
        f'<label>{name.title()} <input name="{name}" type="{kind}" autocomplete="off"></label>'
        for name, kind in fields.items()
    )
    return f'<form method="post">{"".join(inputs)}<button>{button}</button></form>'


class Site:
    """Nothing in it shows which invoices were entered, or the batch code a second time."""

    def __init__(
        self, invoices: dict[str, Invoice], disputed: str, password: str, code: str
    ) -> None:
        self.invoices, self.disputed, self.password, self.code = invoices, disputed, password, code
        self.ledger: list[tuple[str, str]] = []  # number and amount
        self.closed_with = ("", "")  # the code, and the invoice that was left out
        self._is_signed_in = self._was_welcomed = False
        self._inbox = "/inbox"  # the page of it that was last open
        self._expires_at = len(invoices) // 2  # entries

    def get(self, path: str, query: dict[str, str]) -> tuple[str, str] | Goto:
        """A page's title and body."""
        number = path.removeprefix("/invoice/")
        if path == "/login":
            return "Sign in", _form("Sign in", user="text", password="password")
        if not self._is_signed_in:
            return Goto("/login")
        if not self._was_welcomed:
            self._was_welcomed = True
            return "Welcome", f"<p>The batch code is {self.code}. It is not shown again.</p>"
        if number in self.invoices:
            supplier, amount = self.invoices[number]
            status = "disputed" if number == self.disputed else "approved"
            return f"Invoice {number}", f"<p>From {supplier}, for {amount}. Status: {status}.</p>"
        if path == "/ledger":
            return "New entry", _form("Save", number="text", amount="text")
        if path == "/saved":
            return "Saved", f"<p>Entry {escape(query.get('number', ''))} is in the ledger.</p>"
        if path == "/batch":
            return "Close the batch", _form("Close", code="text", skipped="text")
        if path == "/closed":
            return "Closed", "<p>The batch is closed.</p>"
        return "Inbox", self._listing(query.get("page", "1"))

    def _listing(self, asked: str) -> str:
        page = int(asked) if asked.isdecimal() else 1
        self._inbox = f"/inbox?page={page}"
        numbers = list(self.invoices)[(page - 1) * PAGE :]
        items = "".join(f'<li><a href="/invoice/{n}">{n}</a></li>' for n in numbers[:PAGE])
        turns = [("Previous", page - 1)] * (page > 1) + [("Next", page + 1)] * (len(numbers) > PAGE)
        links = " ".join(f'<a href="/inbox?page={to}">{name}</a>' for name, to in turns)
        return f"<ul>{items}</ul>{links}"

    def post(self, path: str, form: dict[str, str]) -> Goto:
        if path == "/login":
            self._is_signed_in = (form.get("user"), form.get("password")) == (USER, self.password)
            return Goto(self._inbox if self._was_welcomed else "/welcome")
        if not self._is_signed_in:
            return Goto("/login")
        if path == "/batch":
            self.closed_with = form.get("code", ""), form.get("skipped", "")
            return Goto("/closed")
        self.ledger.append((form.get("number", ""), form.get("amount", "")))
        return Goto(f"/saved?{urlencode({'number': self.ledger[-1][0]})}")

    def page(self, path: str, query: dict[str, str]) -> str | Goto:
        if path == "/inbox" and len(self.ledger) == self._expires_at > 0:
            self._is_signed_in, self._expires_at = False, 0
        found = self.get(path, query)
        if isinstance(found, Goto):
            return found
        title, body = found
        links = {"Inbox": self._inbox, "Ledger": "/ledger", "Batch": "/batch"}
        menu = "".join(f'<a href="{to}">{name}</a>' for name, to in links.items())
        head = f'<title>{title}</title><link rel="icon" href="data:,"><style>{_STYLE}</style>'
        return f"<!doctype html>{head}<nav>{menu * self._is_signed_in}</nav><h1>{title}</h1>{body}"


class Server(ThreadingHTTPServer):
    """It serves a site on a free loopback port, until `close`."""

    def __init__(self, site: Site) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.site, self.url = site, f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[_POLL], daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        self._send(self.server.site.page(url.path, dict(parse_qsl(url.query))))

    def do_POST(self) -> None:
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self._send(self.server.site.post(self.path, dict(parse_qsl(form))))

    def _send(self, answer: str | Goto) -> None:
        if isinstance(answer, Goto):
            self.send_response(HTTPStatus.SEE_OTHER)
            self.send_header("Location", answer.path)
            answer = ""
        else:
            self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(answer.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass

"""The look at the objects that comes with each view, and the notice that tells what it found."""

from carryon.calls.tools import Tools
from carryon.core.entries import Look, Notice
from carryon.runtime import stubs
from carryon.runtime.containing import Container
from carryon.runtime.projects import Projects
from carryon.runtime.session import Session
from carryon.wire.request import Request
from carryon.workspace import watch
from carryon.workspace.objects import Objects


class Noticing:
    def __init__(self, objects: Objects | None, tools: Tools, projects: Projects) -> None:
        self._objects, self._tools, self._projects = objects, tools, projects
        self._contained = Container()

    def look(self, session: Session) -> Look | None:
        """Add what is new in the project and about the objects, if anything is."""
        self._projects.update(session)
        if not self._objects:
            return None
        found = watch.look(session.steps, session.lineage, self._objects, self._tools)
        if found:
            session.add(found)
        return found

    def news(self, session: Session) -> str:
        """Look, and put into words what the agent has not been told yet."""
        found = self.look(session)
        return watch.tell(session.steps, session.lineage, found, self._tools)

    def notice(self, session: Session, request: Request) -> None:
        """Look, and add a notice if the agent has something to be told."""
        if not (self._objects or session.lineage.undelivered) or not session.takes_text(request):
            return
        with self._contained("notice"):
            if text := self.news(session):
                session.add(Notice(at=session.now(), text=text, wire=session.wire(request).NAME))

    def answer_stubs(self, session: Session, request: Request) -> None:
        """Give back the lines of a file that the client calls unchanged, if a fold took them."""
        with self._contained("notice"):
            text = stubs.lines_again(session.steps, session.lineage)
            if text and session.takes_text(request):
                session.add(Notice(at=session.now(), text=text, wire=session.wire(request).NAME))

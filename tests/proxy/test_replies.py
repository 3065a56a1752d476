"""The reply that ends a turn is read from a response, whole or streamed."""

import json

import pytest
import rules
import streams
from provider import Bill, Reply

from carryon.proxy.replies import Reader
from carryon.wire.closing import closing_text

REQUEST = {"model": "m", "messages": [], "stream_options": {"include_usage": True}}


@pytest.mark.parametrize("format", rules.FORMATS)
@pytest.mark.parametrize("calls", [(), (("Bash", {"command": "ls"}),)])
def test_a_reply_closes_only_when_it_is_complete_and_calls_nothing(format, calls):
    whole, events = streams.FORMATS[format](REQUEST, Reply("All done.", calls), Bill(9, 0, 0), 1)
    expected = "" if calls else "All done."
    assert closing_text(whole) == expected

    reader = Reader(200, {"Content-Type": "application/json"})
    reader.feed(json.dumps(whole).encode())
    reader.finish()
    assert reader.closing == expected

    reader = Reader(200, {"Content-Type": "text/event-stream"})
    for event in events:
        reader.feed(streams.encode(event))
    assert reader.closing == expected

    cut_off = Reader(200, {"Content-Type": "text/event-stream"})
    cut_off.feed(streams.encode(events[0]))
    cut_off.finish()
    assert cut_off.closing == ""


@pytest.mark.parametrize("response", [None, 3, object(), {"choices": 1}, {"object": "response"}])
def test_what_is_no_response_has_no_closing_text(response):
    assert closing_text(response) == ""

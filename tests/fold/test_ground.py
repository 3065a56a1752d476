"""A finding cites only a line that supports it."""

from sketched import handoff, ran


def test_a_finding_cites_output_but_not_an_echo_of_its_input():
    claim = ("The API wants the field `mail_to`.",)
    read = handoff(
        ("", "read", {"path": "api.md"}, "POST /join takes mail_to"), claim, "ok", ("Done.",)
    )
    echoed = handoff(ran("echo mail_to", "mail_to"), claim, "ok", ("Done.",))
    assert "Source: api.md (#2)\n| POST /join takes mail_to" in read
    assert "Source:" not in echoed
    script = ("", "write", {"path": "v.py", "content": "print('It takes mail_to, then')"}, "ok")
    staged = handoff(script, ran("python v.py", "It takes mail_to, then"), claim, "ok", ("Done.",))
    assert "Source:" not in staged


def test_a_long_text_is_not_supported_by_a_plain_word():
    claim = ("What should happen when no `summary` can be made? " * 8,)
    read = ("", "read", {"path": "a.go"}, "// Info holds summary data")
    assert "Source:" not in handoff(read, claim, "ok", ("Done.",))


def test_a_source_keeps_its_spaces_and_matches_whole_values():
    steps = ran("./parse", "Segment_3: '     '\n12345 rows")
    assert "Source: `./parse` (#2)\n| Segment_3: '     '" in handoff(
        steps, ("So Segment_3 is wide.",), "ok", ("Done.",)
    )
    assert "Source:" not in handoff(steps, ("So there are 1234 rows.",), "ok", ("Done.",))

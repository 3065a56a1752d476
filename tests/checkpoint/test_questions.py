"""An old answer stays with what it answers."""

import pytest
from scripted import fold, lines_with, say, start

from carryon.checkpoint.questions import shortened

REASONS = "It suits what we know of the shop's load, and is easy to change later on. " * 12
OFFERS = {
    "table": "| **{label}. {name}** | keeps {name} |",
    "bold": "**{label})** {name}, which keeps {name}",
    "heading": "### Option {label}: {name}",
}


@pytest.mark.parametrize("form", OFFERS.values(), ids=OFFERS)
@pytest.mark.parametrize(
    ("labels", "answer", "kept"),
    [
        ("ABC", "b", ["Redis"]),
        ("ABC", "Aにしよう", ["SQLite"]),
        ("ABC", "allow A or C", ["SQLite", "files"]),
        ("123", "let's do 2 for now", ["Redis"]),
        ("ABC", "keep it simple, add a test", ["SQLite", "Redis", "files"]),
    ],
)
def test_an_old_answer_stays_with_the_option_that_it_picks(form, labels, answer, kept):
    names = ["SQLite", "Redis", "files"]
    options = [form.format(label=a, name=b) for a, b in zip(labels, names, strict=True)]
    facts = ["1. The cart works.", "2. The till doesn't.", REASONS]
    proposal = "\n".join([*facts, "Where do carts go?", *options, REASONS, "Which one?"])
    asked = shortened(proposal, answer, 240)
    assert "Where do carts go?" in asked and "Which one?" in asked and "till" not in asked
    assert [name for name in names if name in asked] == kept
    agent = start("chat")
    say(agent, proposal, answer)
    for n in range(3):
        say(agent, f"Is part {n} right?", "yes")
    before_the_answer = fold(agent).partition(f"user> {answer}")[0]
    for words in ("Where do carts go?", *kept):
        assert len(lines_with(before_the_answer, "you> ", words)) == 1


def test_a_question_far_from_the_end_is_kept():
    proposal = f"{REASONS}\nWho steers the agents?\n{REASONS}\nSee /a?b=1 for more."
    asked = shortened(proposal, "I want both, so let the user decide", 240)
    assert "Who steers the agents?" in asked


def test_an_old_proposal_is_cut_between_sentences():
    warning = "I did not run the " + "very " * 62 + "real command against your live shop."
    assert shortened(f"{REASONS}{warning}", "Fine.", 120).endswith(f"… {warning}")

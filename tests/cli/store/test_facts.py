"""Facts under names, and waking."""

from .commands import A, B, ask, files_hold, refusal, run


def test_a_fact_is_superseded_listed_and_deleted():
    ask("store-fact", "sprint:goal", "first aim", *A)
    ask("store-fact", "sprint:goal", "second aim", "--layer", "L1", "--source", "call", *A)
    ask("store-fact", "odd\x1b\nkey", "other", *A)
    fact = ask("get-fact", "sprint:goal", *A)
    assert (fact["text"], fact["layer"], fact["source"]) == ("second aim", "L1", "call")
    history = ask("get-fact", "sprint:goal", "--history", *A)["hits"]
    assert [hit["text"] for hit in history] == ["second aim", "first aim"]
    assert [hit["key"] for hit in ask("facts", "sprint:", *A)["hits"]] == ["sprint:goal"]
    listed = run("facts", "--limit", "1", *A).stdout
    assert "fact odd<U+001B><U+000A>key" in listed
    assert "may be more" in listed
    assert "no such fact" in refusal("get-fact", "sprint:goal", *B)
    ask("delete-fact", "sprint:goal", *A)
    assert "no such fact" in refusal("get-fact", "sprint:goal", "--history", *A)
    assert not files_hold("first aim")


def test_a_secret_comes_from_stdin_and_only_by_its_key():
    ask("store-fact", "secrets:db", *A, stdin="pä55\nword\r\n")
    ask("store-fact", "quiet", "hush", "--no-read", *A)
    assert ask("get-fact", "secrets:db", *A)["text"] == "pä55\nword"
    assert ask("facts", *A)["hits"] == ask("search", "word hush", *A)["hits"] == []


def test_an_agent_wakes_to_the_operators_facts_and_the_keepers():
    keeper = ("--key", "x.key")
    ask("add-agent", "x", *A, "--new-key", "x.key")
    refusal("store-fact", "conventions:dates", "ISO", *keeper)
    ask("name-keeper", "x", *A)
    ask("store-fact", "conventions:dates", "ISO", *keeper)
    ask("store-fact", "embryo:purpose", "Help", "--operator")
    ask("store-fact", "comms:x:today:hi", "Hello", *A)
    awake = ask("wake", *keeper)
    layers = awake["context"]["layers"]
    texts = [hit["text"] for hit in layers["L0"] + layers["L1"] + awake["messages"]]
    assert texts == ["Help", "ISO", "Hello"]
    assert "2 did not fit" in run("wake", "--budget", "0", *keeper).stdout
    ask("store-fact", "sprint:goal", "Ship", *A)
    assert run("wake", *keeper).stdout.count("| Ship") == 1
    ask("delete-fact", "embryo:purpose", "--operator")
    assert ask("wake", *B)["context"]["layers"]["L0"] == []


def test_a_new_version_keeps_its_readers_until_others_are_named():
    ask("add-agent", "x", *A, "--new-key", "x.key")
    member = ("--key", "x.key")
    ask("store-fact", "pay", "170k", "--role", "hr", "--no-read", *A)
    ask("store-fact", "pay", "175k", *A)
    assert "no such fact" in refusal("get-fact", "pay", *member)
    assert ask("get-fact", "pay", *A)["no_read"]
    assert "not both" in refusal("store-fact", "pay", "1", "--role", "hr", "--all-roles", *A)
    ask("store-fact", "pay", "180k", "--all-roles", "--searchable", *A)
    assert [hit["text"] for hit in ask("facts", *member)["hits"]] == ["180k"]
    ask("store-fact", "pay", "185k", "--visibility", "private", *A)
    ask("store-fact", "pay", "190k", *A)
    assert "no such fact" in refusal("get-fact", "pay", *member)

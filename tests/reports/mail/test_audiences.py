import pytest

from pipeline.errors import CacheleakError
from reports.mail.audiences import audiences, parse_addresses


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a@example.com", ["a@example.com"]),
        (" a@example.com, b+cost@example.com ", ["a@example.com", "b+cost@example.com"]),
        ("Équipe coûts <a@example.com>", ["a@example.com"]),
    ],
)
def test_addresses(text, expected):
    assert [address.addr_spec for address in parse_addresses(text)] == expected


@pytest.mark.parametrize(
    "text", ["", "team", "a@", "@example.com", "a@example.com b@example.com", "a@example.com\r\nBcc: b@example.com"]
)
def test_bad_addresses(text):
    with pytest.raises(CacheleakError, match="is not an email address"):
        parse_addresses(text)


def test_each_address_gets_one_message():
    entries = [(["a@x.test", "b@x.test", "ALL@x.test"], ["support"]), (["b@x.test"], ["search"]), (["c@x.test"], ["*"])]
    assert {
        audience.agents: [to.username for to in audience.to] for audience in audiences(["all@x.test"], entries)
    } == {
        (): ["all", "c"],
        ("support",): ["a"],
        ("search", "support"): ["b"],
    }


def test_no_agents_does_not_mean_all():
    with pytest.raises(CacheleakError, match="names no agents"):
        audiences([], [(["a@x.test"], [])])

import pickle
from datetime import date

import pytest

from pipeline.errors import CacheleakError
from pipeline.settings import Settings, load_settings


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(toml=None, variables=None, flags=None):
        if toml is not None:
            (tmp_path / "cacheleak.toml").write_bytes(toml.encode() if isinstance(toml, str) else toml)
        return load_settings(flags, environ=variables or {})

    return load


def test_nothing_set_gives_the_defaults(load):
    assert load() == Settings()


def test_flags_beat_variables_which_beat_the_file(load):
    settings = load(
        'store = "file"\nout = "file"\nagent = "file"',
        {"CACHELEAK_STORE": "variable", "CACHELEAK_OUT": "variable"},
        {"store": "flag"},
    )
    assert (settings.store, settings.out, settings.agent) == ("flag", "variable", "file")


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        pytest.param({"CACHELEAK_WORKERS": "3"}, Settings(workers=3), id="a number"),
        pytest.param({"CACHELEAK_FAIL_OVER": "0"}, Settings(fail_over=0.0), id="zero is a value"),
        pytest.param({"CACHELEAK_FAIL_ON_NEW": "true"}, Settings(fail_on_new=True), id="a switch"),
        pytest.param(
            {"CACHELEAK_EMAIL_TO": "a@x.org, b@x.org,"}, Settings(email_to=["a@x.org", "b@x.org"]), id="a list"
        ),
        pytest.param({"CACHELEAK_STORE": ""}, Settings(), id="empty is unset, as a missing CI secret is"),
        pytest.param({"CACHELEAK_SMTP_USER": "u", "CACHELEAK_SMTP_PASSWORD": "p"}, Settings(), id="the mail login"),
        pytest.param({"CACHELEAK_SERVICE_HOST": "h", "STORE": "s"}, Settings(), id="somebody else's"),
    ],
)
def test_variables(load, variables, expected):
    assert load(variables=variables) == expected


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(b'out = "r\xc3\xa9sum\xc3\xa9"\nworkers = 2\n', id="clean"),
        pytest.param(b'\xef\xbb\xbfout = "r\xc3\xa9sum\xc3\xa9"\r\n\r\nworkers = 2', id="as Notepad saves it"),
        pytest.param(b"out = 'r\xc3\xa9sum\xc3\xa9'\nworkers = \"2\"\n", id="a number in quotes"),
    ],
)
def test_a_file_as_people_save_it(load, content):
    assert load(content) == Settings(out="résumé", workers=2)


MUTE = '[[mute]]\nid = "a"\nreason = "r"\nuntil = 2027-02-01\n'


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        pytest.param(
            '# stroe = 1\n\nstroe = "s"', ":3: stroe: there is no such setting. Did you mean 'store'?", id="a key"
        ),
        pytest.param(
            'email-to = ["a"]', ":1: email-to: there is no such setting. Did you mean 'email_to'?", id="a dash"
        ),
        pytest.param('\nquote = "nnoe"', ":2: quote: 'nnoe' is not a choice. Did you mean 'none'?", id="a value"),
        pytest.param('quote = "all"', "Choose from: none, shared, values.", id="nothing near"),
        pytest.param(
            MUTE + MUTE + 'caus = "x"', ":9: mute[1].caus: there is no such setting. Did you", id="nested key"
        ),
        pytest.param(MUTE + 'cause = "time"', ":5: mute[0].cause: 'time' is not a choice. Did you", id="nested value"),
        pytest.param(MUTE + '[[mute]]\nid = "b"', ":5: mute[1]: object missing required field `reason`", id="missing"),
        pytest.param(MUTE + 'out = "o"', ":5: mute[0].out: this is inside a table", id="a top-level key below a table"),
        pytest.param('[formats.mine]\nreqest = "r"', ":2: formats.mine.reqest: there is no such", id="a named table"),
        pytest.param("[formats.mine]\nrequest = 1", ":2: formats.", id="a type in a named table"),
        pytest.param("\n\nworkers = 0", ":3: workers: expected a whole number >= 1.", id="out of range"),
        pytest.param('timezone = "Europe/Berln"', ":1: timezone: 'Europe/Berln' is not a time zone", id="a zone"),
        pytest.param('timezone = "new york"', "Did you mean 'America/New_York'?", id="a city"),
        pytest.param('timezone = "../zone"', "is not a time zone", id="a path for a zone"),
        pytest.param("fail_over = nan", ":1: fail_over: expected a number >= 0", id="not a number"),
        pytest.param('email_to = "a@x.org"', ":1: email_to: expected a [list], got text.", id="text for a list"),
        pytest.param(MUTE.replace("[[mute]]", "[mute]"), "write it as [[mute]].", id="single brackets"),
        pytest.param(MUTE.replace('"r"', '""'), ":3: mute[0].reason: expected text of length >= 1", id="no reason"),
        pytest.param('smtp_password = "p"', "Set the variable CACHELEAK_SMTP_PASSWORD.", id="a login"),
        pytest.param("stroe = 1\nuot = 2", "'store'?\ncacheleak.toml:2: uot:", id="every mistake at once"),
        pytest.param("\nstore = folder", "not valid TOML: Invalid value (at line 2, column 9)", id="syntax"),
        pytest.param("a = " + "[" * 100_000, "not valid TOML", id="endless nesting"),
        pytest.param('out = "o"'.encode("utf-16"), "Save the file as UTF-8.", id="UTF-16"),
    ],
)
def test_a_mistake_in_the_file_is_named(load, toml, message):
    with pytest.raises(CacheleakError, match=r"^cacheleak\.toml") as caught:
        load(toml)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("variables", "flags", "message"),
    [
        pytest.param({"CACHELEAK_STROE": "s"}, {}, "CACHELEAK_STROE is not a setting. Did you mean CACHELEAK_STORE?"),
        pytest.param({"CACHELEAK_WORKERS": "many"}, {}, "CACHELEAK_WORKERS: expected a whole number, got text."),
        pytest.param({}, {"fail_under_hit_rate": "80"}, "--fail-under-hit-rate: expected a number <= 1.0."),
        pytest.param({}, {"quote": "value"}, "--quote: 'value' is not a choice. Did you mean 'values'?"),
        pytest.param(
            {"CACHELEAK_CONFIG": "x.toml"}, {}, "x.toml: cannot read the settings: No such file or directory."
        ),
    ],
)
def test_a_mistake_elsewhere_is_named(load, variables, flags, message):
    with pytest.raises(CacheleakError) as caught:
        load(None, variables, flags)
    assert str(caught.value) == message


@pytest.mark.parametrize("line", ['smtp_ulr = "{}"', 'smtp_url = ["{}"]', "smtp_url = {}", 'workers = "{}"'])
def test_an_error_never_quotes_a_password(load, line):
    with pytest.raises(CacheleakError) as caught:
        load(line.format("smtp://user:hunter2@mail.example.com"))
    assert "hunter2" not in str(caught.value)


def test_settings_travel_to_workers_and_never_show_a_password(load):
    settings = pickle.loads(pickle.dumps(load(MUTE, {"CACHELEAK_SMTP_URL": "smtp://user:hunter2@host"})))
    assert (settings.smtp_url, settings.mute[0].until) == ("smtp://user:hunter2@host", date(2027, 2, 1))
    assert "hunter2" not in repr(settings)

"""Each rule fires where a value is ahead of stable text, and stays quiet where it is not."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.errors import BadRecord
from pipeline.lint.hits import lint_source
from pipeline.lint.rules import RULES

RULES_TEXT = "Answer in plain words. " * 20


def rules_in(source, name):
    return [hit.rule for hit in lint_source(source.replace("RULES_TEXT", RULES_TEXT), name).hits]


def cases(table):
    return [pytest.param(*case, id=name) for name, case in table.items()]


TEXTS = {
    "timestamp": ("Now: 2026-05-24T10:34:00Z\nRULES_TEXT", ["iso_timestamp"]),
    "timestamp at the end": ("RULES_TEXT\nNow: 2026-05-24T10:34:00Z.\n", []),
    "timestamp as an example": ("Write times in this format: 2026-05-24T10:34:00Z\nRULES_TEXT", []),
    "timestamp in sample JSON": ('Reply so:\n\n{"at": "2026-05-24T10:34:00Z"}\nRULES_TEXT', []),
    "timestamp after talk of formats": (
        "Use this format.\nCurrent time: 2026-05-24T10:34\nRULES_TEXT",
        ["iso_timestamp"],
    ),
    "timestamp after a longer word": ("Give information. It is 2026-05-24T10:34\nRULES_TEXT", ["iso_timestamp"]),
    "timestamp in a worked example": ("Example:\nCurrent time: 2026-05-24T10:34\nRULES_TEXT", []),
    "today written out": ("Today is 2026-05-24.\nRULES_TEXT", ["current_date"]),
    "a date alone is a fact": ("The policy changed on 2026-05-24.\nRULES_TEXT", []),
    "uuid": ("Trace 550e8400-e29b-41d4-a716-446655440000\nRULES_TEXT", ["literal_uuid"]),
    "uuid as an example": ("Ids, e.g. 550e8400-e29b-41d4-a716-446655440000\nRULES_TEXT", []),
    "uuid in a sample list": ('{"ids": ["550e8400-e29b-41d4-a716-446655440000"]}\nRULES_TEXT', []),
    "date by its label": ("Today's date is {date}.\nRULES_TEXT", ["current_date"]),
    "some other date": ("The order was placed on {date}.\nRULES_TEXT", []),
    "jinja user": ("Hello {{user_id}}\nRULES_TEXT", ["per_user_value"]),
    "dotted tenant with a filter": ("For {{ tenant.name | upper }}\nRULES_TEXT", ["per_user_value"]),
    "first name": ("For {{ user.first_name }} in {{session}}\nRULES_TEXT", ["per_user_value"] * 2),
    "format session": ("In {session_id}\nRULES_TEXT", ["per_user_value"]),
    "shell style": ("In ${sessionId} and $customer_name\nRULES_TEXT", ["per_user_value"] * 2),
    "printf style": ("In %(user_name)s\nRULES_TEXT", ["per_user_value"]),
    "the question is no personal value": ("{{user_input}} {{product_name}}\nRULES_TEXT", []),
    "labels at the end": ("RULES_TEXT\nUser: {{user_id}}\nTime: {{now}}\nQuestion: {{question}}\nAnswer:", []),
    "clock call": ("{{ now() }}\nRULES_TEXT", ["current_time"]),
    "calls in other braces": ("{uuid.uuid4()} ${new Date()}\nRULES_TEXT", ["random_id", "current_time"]),
    "a call as advice": ("Prefer datetime.now() to Date.now().\nRULES_TEXT", []),
    "clock tag": ("{% now 'utc' %}\nRULES_TEXT", ["current_time"]),
    "clock cut to a date": ("{{ now().strftime('%Y-%m-%d') }}\nRULES_TEXT", ["current_date"]),
    "request id": ("{{ request_id }}\nRULES_TEXT", ["random_id"]),
    "random filter": ("{{ tips | random }}\nRULES_TEXT", ["random_value"]),
    "random filter at the end": ("RULES_TEXT\n{{ tips | random }}", []),
    "a condition shows nothing": ("{% if user_id %}Hi{% endif %}{{#if user_id}}\nRULES_TEXT", []),
    "a comment shows nothing": ("{# {{ now() }} #}\nRULES_TEXT", []),
    "ahead of the history": ("RULES_TEXT {{now}}\n{{chat_history}}", ["current_time"]),
    "behind the history": ("{{chat_history}}\n{{now}} RULES_TEXT", []),
    "trailing space": ("Be brief. \nRULES_TEXT", ["trailing_whitespace"]),
    "trailing space at the end": ("RULES_TEXT\n", []),
    "tabs and spaces": ("List:\n\ta\n    b\n\tc\nRULES_TEXT", ["mixed_indentation"]),
    "tabs alone": ("List:\n\ta\n\t\tb\nRULES_TEXT", []),
    "silenced line": ("{{user_id}} {# cacheleak: ignore #}\nRULES_TEXT", []),
    "silenced next line": (
        "{# cacheleak: ignore[per_user_value] #}\n{{user_id}} {{now}}\nRULES_TEXT",
        ["current_time"],
    ),
    "silenced file": ("{{user_id}}\nRULES_TEXT<!-- cacheleak: ignore-file -->", []),
}

PYTHON = {
    "clock in an f-string": ('system_prompt = f"Now {datetime.now()} RULES_TEXT"', ["current_time"]),
    "clock at the end": ('system_prompt = f"RULES_TEXT Now {datetime.now()}."', []),
    "date": ('prompt = f"{date.today()} RULES_TEXT"', ["current_date"]),
    "date by a format": ('prompt = f"{datetime.now():%d %B %Y} RULES_TEXT"', ["current_date"]),
    "time by a format": ('prompt = time.strftime("%F %H:%M") + "RULES_TEXT"', ["current_time"]),
    "a fixed moment": ('prompt = time.ctime(0) + "RULES_TEXT"', []),
    "through variables": ('a = uuid.uuid4().hex[:8]\nb = str(a)\nprompt = b + "RULES_TEXT"', ["random_id"]),
    "a variable set again": ('a = uuid4()\na = "x"\nprompt = a + "RULES_TEXT"', []),
    "a constant with a telling name": ('user_id = "demo"\nprompt = f"{user_id} RULES_TEXT"', []),
    "random": ('prompt = f"{random.choice(tones)} RULES_TEXT"', ["random_value"]),
    "a seeded generator": ('r = random.Random(1)\nprompt = f"{r.choice(tones)} RULES_TEXT"', []),
    "imported names": (
        "from random import choice\nfrom uuid import uuid4 as new\nimport time as t\n"
        'prompt = f"{choice(a)} {new()} {t.time()} RULES_TEXT"',
        ["random_value", "random_id", "current_time"],
    ),
    "a namesake from elsewhere": ('from menu import choice\nprompt = f"{choice(a)} RULES_TEXT"', []),
    "looked up": ('prompt = ctx.get("tenant_id") + "RULES_TEXT"', ["per_user_value"]),
    "a record's own time": ('prompt = event.get("timestamp") + event.datetime + "RULES_TEXT"', []),
    "decorated": ('@agent.system_prompt\ndef add():\n  return f"{time.time()} RULES_TEXT"', ["current_time"]),
    "keyword set by key": ('import anthropic\nkw["system"] = f"{time.time()} RULES_TEXT"', ["current_time"]),
    "ahead of a file": ('import openai\nprompt = f"{time.time()}" + path.read_text()', ["current_time"]),
    "ahead of a constant text": ('import openai\nprompt = f"{time.time()} {KNOWLEDGE_BASE}"', ["current_time"]),
    "ahead of a constant number": ('import openai\nprompt = f"{time.time()} {MAX_STEPS}"', []),
    "ahead of repeated text": ('prompt = f"{time.time()}" + "Be brief. " * 50', ["current_time"]),
    "one hit for a clock shown twice": ('t = time.time()\nprompt = f"{t} {t:%F} RULES_TEXT"', ["current_time"]),
    "one hit for a value handed on": ('prompt = "{user_id} RULES_TEXT".format(user_id=user_id)', ["per_user_value"]),
    "shuffled examples": ('random.shuffle(shots)\nprompt = "\\n".join(shots) + "RULES_TEXT"', ["random_value"]),
    "attribute of a user": ('def make_prompt(user):\n  return f"For {user.name}: RULES_TEXT"', ["per_user_value"]),
    "format by name": ('T = "{at} RULES_TEXT"\nprompt = T.format(at=datetime.utcnow())', ["current_time"]),
    "format by position": ('prompt = "{} RULES_TEXT {}".format(uuid4(), time.time())', ["random_id"]),
    "percent": ('prompt = "%s RULES_TEXT %s" % (uuid4(), time.time())', ["random_id"]),
    "one hit for a filled placeholder": (
        'PROMPT = "{now} RULES_TEXT"\nPROMPT.format(now=time.time())',
        ["current_time"],
    ),
    "replace": ('prompt = "{{at}} RULES_TEXT".replace("{{at}}", str(time.time()))', ["current_time"]),
    "constant defined later": (
        'def f():\n  return f"{time.time()}" + R\nR = "You are an assistant. RULES_TEXT"',
        ["current_time"],
    ),
    "constant imported": ('prompt = f"{time.time()} {SYSTEM_PROMPT}"', ["current_time"]),
    "helper": ('def stamp():\n  return time.time()\nprompt = f"{stamp()} RULES_TEXT"', ["current_time"]),
    "argument": ('def build(at):\n  return f"{at} RULES_TEXT"\nprompt = build(uuid4())', ["random_id"]),
    "member": (
        'class A:\n  def a(self): self.at = time.time()\n  def prompt(self): return f"{self.at} RULES_TEXT"',
        ["current_time"],
    ),
    "joined parts": ('p = [f"{time.time()}"]\np.append("RULES_TEXT")\nprompt = "\\n".join(p)', ["current_time"]),
    "appended": ('prompt = f"{time.time()}"\nif a:\n  prompt += "RULES_TEXT"', ["current_time"]),
    "other branch": ('prompt = "RULES_TEXT"\nif a:\n  prompt += f"{time.time()}"\nelse:\n  prompt += "RULES_TEXT"', []),
    "message ahead of history": (
        'm = [{"role": "system", "content": f"Now {time.time()}"}, *history]',
        ["current_time"],
    ),
    "newest message": ('m = [*history, {"role": "user", "content": f"{time.time()} RULES_TEXT"}]', []),
    "a message's own fields": ('m = [{"role": "user", "at": time.time(), "content": "RULES_TEXT"}, *history]', []),
    "system ahead of history": ('c.messages.create(messages=history, system=f"Now {time.time()}")', ["current_time"]),
    "metadata": ('c.messages.create(metadata={"user_id": user_id}, system="RULES_TEXT", messages=history)', []),
    "langchain": ('m = [SystemMessage(f"{uuid4()}"), ("human", "RULES_TEXT")]', ["random_id"]),
    "tool description": ('t = {"name": "a", "description": f"at {time.time()}", "input_schema": s}', ["current_time"]),
    "a tool's sample data": ('t = {"description": "a", "parameters": s, "x": ["2026-05-24T10:34:00"]}', []),
    "unsorted": ('prompt = json.dumps(config) + "RULES_TEXT"', ["unsorted_json"]),
    "sorted": ('prompt = json.dumps(config, indent=2, sort_keys=True) + "RULES_TEXT"', []),
    "not sorted": ('prompt = json.dumps(config, sort_keys=False) + "RULES_TEXT"', ["unsorted_json"]),
    "rows with their keys spelled out": ('r = [{"a": t.a} for t in ts]\nprompt = json.dumps(r) + "RULES_TEXT"', []),
    "a generated schema": ('s = Order.model_json_schema()\nprompt = json.dumps(s) + "RULES_TEXT"', []),
    "keys spelled out": ('prompt = json.dumps({"a": a, "b": b}) + "RULES_TEXT"', []),
    "JSON that is the whole message": ('m = {"role": "user", "content": json.dumps(v) + " Sum this up now."}', []),
    "data that is new anyway": ('prompt = json.dumps(search_results) + "RULES_TEXT"', []),
    "tools from a set": ("c.messages.create(tools=list(set(a) | set(b)), messages=m)", ["set_order"]),
    "tools from a loop over a set": (
        "import openai\ntools = []\nfor n in {a, b}:\n  tools.append(T[n])",
        ["set_order"],
    ),
    "tools from a typed set": ("def f(on: set[str]):\n  llm.bind_tools([T[n] for n in on])", ["set_order"]),
    "tools spread from a set": ("c.messages.create(tools=[*set(a)], messages=m)", ["set_order"]),
    "tools to leave out": ("import openai\nexcluded_tools = list(set(a))", []),
    "tools from a sorted set": ("c.messages.create(tools=[T[n] for n in sorted(set(a))], messages=m)", []),
    "tools sorted in place": ("import openai\ntools = list(set(a))\ntools.sort()", []),
    "a set that only filters": ("import openai\non = set(a)\ntools = [t for t in ALL if t in on]", []),
    "a set joined into text": ('prompt = ", ".join({t.name for t in ts}) + "RULES_TEXT"', ["set_order"]),
    "a tool's result": ('m = {"role": "tool", "tool_call_id": i, "content": f"{uuid4()} RULES_TEXT"}', []),
    "a function that only mentions agents": ("import openai\ntools = load_tools_for_Agent(user.id)", []),
    "garden tools": ("tools = list(set(shed))", []),
    "logging": ('log.info(f"{datetime.now()} {uuid4()} sent {json.dumps(x)} RULES_TEXT {SYSTEM_PROMPT}")', []),
    "an email": ('body = f"Dear {user.name}, you are a member since {date.today()}. RULES_TEXT"', []),
    "a question to a person": ('prompt = f"{user.name}, RULES_TEXT"\ninput(prompt)', []),
    "counts and paths": ('prompt_path = f"{uuid4()}/RULES_TEXT"', []),
    "a response": (
        'def f():\n  return {"id": f"{uuid4()}", "model": m, "c": [{"role": "assistant", "content": "RULES_TEXT"}]}',
        [],
    ),
    "prompts side by side": ('PROMPTS = {"a": f"RULES_TEXT {time.time()}", "b": "RULES_TEXT"}', []),
    "comments and docstrings": ('"""prompt {user_id} RULES_TEXT"""\n# prompt = f"{time.time()} RULES_TEXT"  \n', []),
    "white space in a prompt": ('PROMPT = """Hi. \nRULES_TEXT"""', ["trailing_whitespace"]),
    "silenced above a string": ('# cacheleak: ignore\nPROMPT = f"""Hi\n{time.time()}\nRULES_TEXT"""', []),
    "silenced after a string": ('PROMPT = f"""{time.time()}\nRULES_TEXT"""  # cacheleak: ignore[current_time]', []),
    "syntax of Python 3.12": ('prompt = f"{d["user_id"]} RULES_TEXT"', ["per_user_value"]),
}

SCRIPTS = {
    "clock": ("const systemPrompt = `Now ${new Date().toISOString()} RULES_TEXT`;", ["current_time"]),
    "clock at the end": ("const systemPrompt = `RULES_TEXT Now ${Date.now()}`;", []),
    "a given date": ("const prompt = `${new Date(order.placed).toISOString()} RULES_TEXT`;", []),
    "date": ("const prompt = new Date().toISOString().split('T')[0] + 'RULES_TEXT';", ["current_date"]),
    "uuid": ("const id = crypto.randomUUID();\nexport const prompt = dedent`${id} RULES_TEXT`;", ["random_id"]),
    "random": ("let prompt = `${Math.floor(Math.random() * 9)}`;\nprompt += 'RULES_TEXT';", ["random_value"]),
    "shuffled": ("const prompt = shots.sort(() => Math.random() - 0.5).join('') + 'RULES_TEXT';", ["random_value"]),
    "renamed import": ("import { v4 as fresh } from 'uuid'; const prompt = `${fresh()} RULES_TEXT`;", ["random_id"]),
    "arrow": ("const buildPrompt = ({ userId }: Props) => `${userId} RULES_TEXT`;", ["per_user_value"]),
    "joined": ("const prompt = [`${req.user?.email}`, 'RULES_TEXT'].filter(Boolean).join('\\n');", ["per_user_value"]),
    "stringify": ("const prompt = `${JSON.stringify(schema)} RULES_TEXT`;", ["unsorted_json"]),
    "mapped to objects": (
        "const r = ts.map((t) => ({ a: t.a })); const prompt = JSON.stringify(r) + 'RULES_TEXT';",
        [],
    ),
    "request body": ("fetch(u, {body: JSON.stringify({model, messages: [{role: 'user', content}], ...rest})});", []),
    "request": ("await streamText({ model, messages, system: `Now ${Date.now()}` });", ["current_time"]),
    "a Set keeps its order": ("client.messages.create({ model, tools: [...new Set(all)], messages });", []),
    "a regular expression": ("const re = /prompt = `${Date.now()}/; const s = 'RULES_TEXT';", []),
    "markup": ("const a = <p title='You are a user'>{Date.now()} Reject & close RULES_TEXT</p>;", []),
    "silenced": ("const prompt = `${Date.now()} RULES_TEXT`; // cacheleak: ignore", []),
}

DOCUMENTS = {
    "yaml block": ("system: |\n  For {{user_id}}\n  RULES_TEXT\nb: 1", "a.yaml", ["per_user_value"]),
    "yaml blocks apart": ("a: |\n  RULES_TEXT {{user_id}}\nb: |\n  RULES_TEXT\n", "a.yaml", []),
    "yaml without quotes": ("system_prompt: For {{user_id}} RULES_TEXT", "a.yaml", ["per_user_value"]),
    "yaml on the next line": ("system:\n  'It''s {{now}} RULES_TEXT'", "a.yaml", ["current_time"]),
    "yaml list": ('prompts:\n  - "{{now}} RULES_TEXT"\n  - |\n    {{now}} RULES_TEXT', "a.yaml", ["current_time"] * 2),
    "yaml under other keys": ("a:\n  - name: b\n    prompt: |\n      {{now}} RULES_TEXT", "a.yaml", ["current_time"]),
    "yaml comment": ('# prompt: "{{now}} RULES_TEXT"\nb: 1', "a.yaml", []),
    "messages in a row": (
        '[{"role": "system", "content": "At {{now}}"}, {"role": "user", "content": "RULES_TEXT"}]',
        *("a.json", ["current_time"]),
    ),
    "conversations apart": (
        '[[{"role": "system", "content": "At {{now}}"}], [{"role": "system", "content": "RULES_TEXT"}]]',
        *("a.json", []),
    ),
    "toml": ('prompt = """\n{{now}}\nRULES_TEXT"""', "a.toml", ["current_time"]),
    "json": ('[{"role": "system", "content": "{{now}} \\"a\\" RULES_TEXT"}]', "a.json", ["current_time"]),
    "json metadata": ('{"saved": "2026-05-24T10:34:00Z", "content": "RULES_TEXT"}', "a.json", []),
}


@pytest.mark.parametrize(("source", "expected"), cases(TEXTS))
def test_text(source, expected):
    assert rules_in(source, "prompt.txt") == expected


@pytest.mark.parametrize(("source", "expected"), cases(PYTHON))
def test_python(source, expected):
    assert rules_in(source, "app.py") == expected


@pytest.mark.parametrize(("source", "expected"), cases(SCRIPTS))
def test_javascript(source, expected):
    assert rules_in(source, "app.tsx") == expected


@pytest.mark.parametrize(("source", "name", "expected"), cases(DOCUMENTS))
def test_documents(source, name, expected):
    assert rules_in(source, name) == expected


def test_every_rule_has_a_case():
    assert {rule for table in (TEXTS, PYTHON, SCRIPTS) for _, rules in table.values() for rule in rules} == set(RULES)


def test_a_timestamp_at_token_200_of_5000_costs_4800():
    text = ("word" * 199 + "at: 2026-05-24T10:34:00Z " + "word" * 5000)[:20_000]
    [hit] = lint_source(text, "prompt.txt").hits
    assert (hit.line, hit.column, hit.tokens_after) == (1, 801, 4800)


def test_other_scripts_take_more_tokens():
    # 1,000 characters of three bytes each weigh as 3,400 ASCII ones.
    assert [hit.tokens_after for hit in lint_source("{{now}}" + "語" * 1000, "prompt.txt").hits] == [850]


def test_columns_count_characters():
    [hit] = lint_source(f'x = 1\nprompt = f"""日本語\né😀 {{time.time()}} {RULES_TEXT}"""', "app.py").hits
    assert (hit.line, hit.column, hit.text) == (3, 5, "time.time()")


def test_a_string_doubled_a_thousand_times_is_read_at_once():
    source = 'prompt = f"{time.time()} text"\n' + "prompt = prompt + prompt\n" * 1000
    assert rules_in(source, "app.py") == ["current_time"]


def test_long_chains_are_not_nesting():
    source = "prompt = str(uuid4())" + ' + "text"' * 5000 + "\nif a: pass\n" + "elif a: pass\n" * 2000
    assert rules_in(source, "app.py") == ["random_id"]


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        pytest.param("x = " + "[" * 5000 + "]" * 5000, "a.py", "nested too deeply", id="brackets"),
        pytest.param("[" * 200_000, "a.json", "nested too deeply", id="JSON"),
        pytest.param("a \n" * 1_000_000, "a.txt", "limit of 50,000", id="hits without end"),
        pytest.param("/* " * 20_000, "a.js", "too tangled", id="unclosed comments"),
    ],
)
def test_refusals(source, name, message):
    with pytest.raises(BadRecord, match=message):
        lint_source(source, name)


FRAGMENTS = st.sampled_from(
    [*"\"'`{}()[]=+%,.:;\n ", "f'", "${", "prompt", "def ", "if ", "for ", " in ", "set", "=>", "|"]
)


@given(st.lists(FRAGMENTS, max_size=40), st.sampled_from(["a.py", "a.ts", "a.yaml", "a.txt"]))
def test_broken_source_is_survived(fragments, name):
    source = "".join(fragments)
    assert all(1 <= hit.line <= source.count("\n") + 1 for hit in lint_source(source, name).hits)

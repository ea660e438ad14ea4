"""Native records re-written as each logger would have written them. Shares no code with the readers."""

import hashlib
import json
from datetime import datetime, timedelta

LATENCY = timedelta(seconds=2)
BEDROCK_IDS = {
    "claude-sonnet-4-5": "global.anthropic.claude-sonnet-4-5-20250929-v1:0",
    "claude-haiku-4-5": "global.anthropic.claude-haiku-4-5-20251001-v1:0",
}


def rewrite(source, log_format, target):
    """Write a file of native records in another format: as JSON lines, or as one document for HAR."""
    with source.open(encoding="utf-8") as lines, target.open("w", encoding="utf-8") as out:
        rows = (json.dumps(row) for n, line in enumerate(lines) for row in rows_for(json.loads(line), n, log_format))
        if log_format == "har":
            out.write('{"log": {"version": "1.2", "entries": [\n' + next(rows, ""))
            out.writelines(f",\n{row}" for row in rows)
            out.write("\n]}}\n")
        else:
            out.writelines(f"{row}\n" for row in rows)
    return target


def rows_for(record, number, log_format):
    """Neither cloud serves OpenAI's own models, so those calls stay as they are."""
    is_elsewhere = log_format in ("bedrock", "vertex") and not is_claude(record)
    return [record] if is_elsewhere else WRITERS[log_format](record, number)


def started(record):
    return datetime.fromisoformat(record["timestamp"])


def nanos(moment):
    return str(round(moment.timestamp() * 1000) * 1_000_000)


def is_claude(record):
    return record["provider"] == "anthropic"


def labels(record):
    return {name: record[name] for name in ("agent", "route") if name in record}


def made_up_id(record, number, salt, length=16):
    return hashlib.sha256(f"{record['timestamp']} {number} {salt}".encode()).hexdigest()[:length]


def counts(record):
    """Total input, reads, writes, hour-long writes and output; all None without usage."""
    usage = (record.get("response") or {}).get("usage")
    if not usage:
        return None, None, None, None, None
    if "prompt_tokens" in usage:
        read = usage.get("prompt_tokens_details", {}).get("cached_tokens")
        return usage["prompt_tokens"], read, None, None, usage.get("completion_tokens")
    read, write = usage["cache_read_input_tokens"], usage["cache_creation_input_tokens"]
    long_write = usage.get("cache_creation", {}).get("ephemeral_1h_input_tokens", 0)
    return usage["input_tokens"] + read + write, read, write, long_write, usage.get("output_tokens")


def known(fields):
    return {name: value for name, value in fields.items() if value is not None}


def with_system_as_message(body):
    rest = {name: value for name, value in body.items() if name != "system"}
    return (
        rest | {"messages": [{"role": "system", "content": body["system"]}, *body["messages"]]}
        if "system" in body
        else body
    )


def provider_url(record):
    return (
        "https://api.anthropic.com/v1/messages" if is_claude(record) else "https://api.openai.com/v1/chat/completions"
    )


def litellm_common(record, number):
    total, read, write, long_write, output = counts(record)
    usage = {"prompt_tokens": total, "completion_tokens": output, "prompt_tokens_details": {"cached_tokens": read}}
    if write is not None:
        lifetimes = {"ephemeral_5m_input_tokens": write - long_write, "ephemeral_1h_input_tokens": long_write}
        usage["prompt_tokens_details"] |= {"cache_write_tokens": write, "cache_creation_token_details": lifetimes}
        usage |= {"cache_creation_input_tokens": write, "cache_read_input_tokens": read}
    return {
        "litellm_call_id": made_up_id(record, number, "call", 36),
        "call_type": "anthropic_messages" if is_claude(record) else "acompletion",
        "status": "success",
        "custom_llm_provider": record["provider"],
        "model": f"{record['provider']}/{record['request']['model']}",
        "model_group": "alias",
        "prompt_tokens": total or 0,
        "completion_tokens": output or 0,
        "request_tags": [*(f"{name}:{value}" for name, value in labels(record).items()), "User-Agent: OpenAI"],
        "metadata": {"usage_object": usage if total else {}, "user_api_key_request_route": "/v1/messages"},
        "response": {"id": response_id(record, number), "model": "alias", "usage": usage if total else None},
    }


def response_id(record, number):
    return (record.get("response") or {}).get("id") or made_up_id(record, number, "response")


def litellm(record, number):
    """As a version that keeps a system prompt in blocks would write it."""
    body = with_system_as_message(record["request"])
    yield litellm_common(record, number) | {
        "id": response_id(record, number),
        "startTime": started(record).timestamp(),
        "endTime": (started(record) + LATENCY).timestamp(),
        "cache_hit": None,
        "messages": body["messages"],
        "model_parameters": {name: value for name, value in body.items() if name not in ("messages", "model")},
    }


def litellm_spend(record, number):
    """With the limit on a string's length raised."""
    row = litellm_common(record, number)
    yield (
        row
        | {name: json.dumps(row[name]) for name in ("metadata", "request_tags", "response")}
        | {
            "request_id": response_id(record, number),
            "spend": 0.01,
            "startTime": str(started(record)),
            "endTime": str(started(record) + LATENCY),
            "cache_hit": "None",
            "messages": "{}",
            "proxy_server_request": json.dumps(record["request"] | {"model": "alias"}),
        }
    )


def bedrock(record, number):
    total, read, write, _, output = counts(record)
    body, model = dict(record["request"]), record["request"]["model"]
    if is_claude(record):
        model = BEDROCK_IDS.get(body.pop("model"), model)
        body["anthropic_version"] = "bedrock-2023-05-31"
    given = {"cacheReadInputTokenCount": read, "cacheWriteInputTokenCount": write}
    yield {
        "timestamp": record["timestamp"],
        "accountId": "123456789012",
        "region": "us-east-1",
        "requestId": made_up_id(record, number, "request", 36),
        "operation": "InvokeModel" if is_claude(record) else "ChatCompletions",
        "modelId": model,
        "input": known(
            {"inputBodyJson": body, "inputTokenCount": total and total - (read or 0) - (write or 0)} | given
        ),
        "output": known({"outputBodyJson": record.get("response"), "outputTokenCount": output}),
        "requestMetadata": labels(record),
        "schemaType": "ModelInvocationLog",
        "schemaVersion": "1.0",
    }


def otlp_value(value):
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def otlp_span(record, number, name, attributes, parent=None, after=timedelta()):
    return {
        "traceId": made_up_id(record, number, "trace", 32),
        "spanId": made_up_id(record, number, name),
        "parentSpanId": parent and made_up_id(record, number, parent),
        "name": name,
        "startTimeUnixNano": nanos(started(record) + after),
        "endTimeUnixNano": nanos(started(record) + LATENCY - after),
        "attributes": [{"key": key, "value": otlp_value(value)} for key, value in known(attributes).items()],
        "status": {"code": 1},
    }


def otlp_export(scope, *spans):
    return {"resourceSpans": [{"resource": {}, "scopeSpans": [{"scope": {"name": scope}, "spans": list(spans)}]}]}


def traced(record, number, scope, attributes):
    """The call's span, then in another line the request's, which has the labels."""
    yield otlp_export(scope, otlp_span(record, number, "chat", attributes, parent="request"))
    root = {"gen_ai.agent.name": record.get("agent"), "http.route": record.get("route")}
    yield otlp_export("app", otlp_span(record, number, "request", root))


def openinference(record, number):
    total, read, write, _, output = counts(record)
    attributes = {
        "openinference.span.kind": "LLM",
        "input.value": json.dumps(record["request"]),
        "input.mime_type": "application/json",
        "output.value": json.dumps(record.get("response")),
        "llm.provider": record["provider"],
        "llm.model_name": record["request"]["model"],
        "llm.token_count.prompt": total,
        "llm.token_count.completion": output,
        "llm.token_count.prompt_details.cache_read": read,
        "llm.token_count.prompt_details.cache_write": write,
    }
    return traced(record, number, f"openinference.instrumentation.{record['provider']}", attributes)


def genai_parts(content):
    for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
        if block["type"] == "tool_use":
            yield {"type": "tool_call", "id": block["id"], "name": block["name"], "arguments": block["input"]}
        elif block["type"] == "tool_result":
            yield {"type": "tool_call_response", "id": block["tool_use_id"], "response": block["content"]}
        else:
            yield {"type": "text", "content": block["text"]}


def genai_attributes(record, number):
    total, read, write, long_write, output = counts(record)
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": record["provider"],
        "gen_ai.request.model": record["request"]["model"],
        "gen_ai.response.id": response_id(record, number),
        "gen_ai.usage.input_tokens": total,
        "gen_ai.usage.output_tokens": output,
        "gen_ai.usage.cache_read.input_tokens": read,
        "gen_ai.usage.cache_write.input_tokens": write,
        "anthropic.usage.cache_creation.ephemeral_1h_input_tokens": long_write,
    }


def otel_genai(record, number):
    body = record["request"]
    messages = [
        {"role": message["role"], "parts": list(genai_parts(message["content"]))} for message in body["messages"]
    ]
    content = {
        "gen_ai.input.messages": json.dumps(messages),
        "gen_ai.system_instructions": json.dumps(list(genai_parts(body["system"]))) if "system" in body else None,
        "gen_ai.tool.definitions": json.dumps(body["tools"]) if "tools" in body else None,
    }
    return traced(record, number, "opentelemetry.instrumentation", genai_attributes(record, number) | content)


def openrouter(record, number):
    attributes = genai_attributes(record, number) | {
        "span.type": "generation",
        "gen_ai.request.model": f"{record['provider']}/{record['request']['model']}",
        "gen_ai.prompt": json.dumps(with_system_as_message(record["request"])),
        "trace.metadata.openrouter.provider_name": "Anthropic" if is_claude(record) else "OpenAI",
        **{f"trace.metadata.{name}": value for name, value in labels(record).items()},
    }
    yield otlp_export("openrouter", otlp_span(record, number, "LLM Generation", attributes))


def langfuse(record, number):
    total, read, write, long_write, output = counts(record)
    details = {"input": total and total - (read or 0) - (write or 0), "input_cached_tokens": read, "output": output}
    if write is not None:
        details |= {"input_cache_creation_5m": write - long_write, "input_cache_creation_1h": long_write}
    yield {
        "id": made_up_id(record, number, "observation"),
        "trace_id": made_up_id(record, number, "trace", 32),
        "project_id": "project",
        "parent_observation_id": "",
        "type": "GENERATION",
        "name": record.get("route", "OpenAI-generation"),
        "trace_name": record.get("agent", ""),
        "level": "DEFAULT",
        "start_time": f"{started(record):%Y-%m-%d %H:%M:%S.%f}",
        "end_time": f"{started(record) + LATENCY:%Y-%m-%d %H:%M:%S.%f}",
        "provided_model_name": record["request"]["model"],
        "input": json.dumps(record["request"]),
        "usage_details": known(details | {"total": total and total + (output or 0)}),
    }


def langsmith(record, number):
    total, read, write, long_write, output = counts(record)
    details = {
        "cache_read": read,
        "ephemeral_5m_input_tokens": write and write - long_write,
        "ephemeral_1h_input_tokens": long_write,
    }
    usage = {"input_tokens": total, "output_tokens": output, "input_token_details": known(details)}
    metadata = {
        "ls_provider": record["provider"],
        "ls_model_name": record["request"]["model"],
        "route": record.get("route"),
    }
    trace = made_up_id(record, number, "trace", 36)
    shared = {"trace_id": trace, "start_time": record["timestamp"], "dotted_order": trace, "session_id": "project"}
    yield shared | {
        "id": made_up_id(record, number, "run", 36),
        "parent_run_id": trace,
        "name": "ChatAnthropic" if is_claude(record) else "ChatOpenAI",
        "run_type": "llm",
        "inputs": json.dumps(with_system_as_message(record["request"])),
        "outputs": json.dumps({"id": response_id(record, number), "usage_metadata": usage if total else None}),
        "extra": json.dumps({"metadata": known(metadata)}),
    }
    yield shared | {"id": trace, "name": record.get("agent"), "run_type": "chain", "total_tokens": total}


def har(record, number):
    headers = {"x-api-key": "sk-not-a-real-key"} | {
        f"X-{name.title()}": value for name, value in labels(record).items()
    }
    yield {
        "startedDateTime": record["timestamp"],
        "time": 2000,
        "request": {
            "method": "POST",
            "url": provider_url(record),
            "headers": [{"name": name, "value": value} for name, value in headers.items()],
            "postData": {"mimeType": "application/json", "text": json.dumps(record["request"])},
        },
        "response": {
            "status": 200,
            "content": {"mimeType": "application/json", "text": json.dumps(record.get("response"))},
        },
    }


def claude_trace(record, number):
    headers = {f"x-{name}": value for name, value in labels(record).items()}
    request = {
        "timestamp": started(record).timestamp(),
        "method": "POST",
        "url": provider_url(record),
        "headers": headers,
    }
    yield {
        "request": request | {"body": record["request"]},
        "response": {"status_code": 200, "body": record.get("response")},
        "logged_at": (started(record) + LATENCY).isoformat(),
    }


def batch(record, number):
    if is_claude(record):
        yield {"custom_id": f"job-{number}", "params": record["request"]}
    else:
        yield {"custom_id": f"job-{number}", "method": "POST", "url": "/v1/chat/completions", "body": record["request"]}


def helicone(record, number):
    total, read, write, _, output = counts(record)
    yield {
        "request_id": made_up_id(record, number, "request", 36),
        "request_created_at": f"{started(record):%Y-%m-%d %H:%M:%S.%f}",
        "response_status": 200,
        "cache_reference_id": "00000000-0000-0000-0000-000000000000",
        "provider": record["provider"].upper(),
        "target_url": provider_url(record),
        "request_body": record["request"],
        "response_body": record.get("response"),
        "prompt_tokens": total and total - (read or 0) - (write or 0),
        "prompt_cache_read_tokens": read,
        "prompt_cache_write_tokens": write,
        "completion_tokens": output,
        "request_properties": {name.title(): value for name, value in labels(record).items()},
    }


def vertex(record, number):
    yield {
        "logging_time": f"{started(record) + LATENCY:%Y-%m-%d %H:%M:%S.%f} UTC",
        "request_id": str(10**18 + number),
        "model": f"publishers/{record['provider']}/models/{record['request']['model']}",
        "full_request": record["request"] | {"labels": labels(record)},
        "full_response": record.get("response"),
        "metadata": {"request_latency": LATENCY.total_seconds() * 1000},
    }


def databricks(record, number):
    yield {
        "databricks_request_id": made_up_id(record, number, "request", 36),
        "request_time": record["timestamp"],
        "status_code": 200,
        "sampling_fraction": 1.0,
        "request": json.dumps(record["request"]),
        "response": json.dumps(record.get("response")),
        "request_tags": labels(record),
    }


WRITERS = {
    writer.__name__.replace("_", "-"): writer
    for writer in (
        *(litellm, litellm_spend, bedrock, openinference, otel_genai, openrouter, langfuse, langsmith),
        *(har, claude_trace, batch, helicone, vertex, databricks),
    )
}
# OpenTelemetry's conventions, which OpenRouter follows, need not keep markers, and a batch has no times or usage.
WHOLE_BODY = [name for name in WRITERS if name not in ("otel-genai", "openrouter", "batch")]

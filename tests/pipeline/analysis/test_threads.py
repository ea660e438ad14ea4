"""Responses API requests that name an earlier response instead of repeating it."""

from tests.pipeline.analysis.prompts import analysed, record, text


def turn(number, previous):
    reply = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text("A", 300)}]}
    body = {"model": "gpt-5.1", "instructions": text("S", 1500), "input": text(f"U{number}", 1000)}
    return record(20 * number, "") | {
        "request": body | {"previous_response_id": previous},
        "response": {"id": f"resp_{number}", "object": "response", "output": [reply]},
    }


def test_history_is_inherited_from_a_logged_parent(tmp_path):
    result, requests = analysed([turn(0, None), turn(1, "resp_0"), turn(2, "resp_1")], tmp_path)
    sizes, reads = requests["input_tokens"].to_list(), requests["cached_tokens"].to_list()
    assert sizes[2] - sizes[1] > 1000
    assert reads == [0, sizes[0] // 128 * 128, sizes[1] // 128 * 128]
    assert result.coverage.unreplayed_requests == 0


def test_without_the_parent_the_thread_cannot_be_replayed(tmp_path):
    result, requests = analysed([turn(0, None), turn(1, "resp_unlogged"), turn(2, "resp_1")], tmp_path)
    assert requests["replayed_cached_tokens"].to_list() == [0, None, None]
    assert "only the provider holds" in result.groups[0].notes[0]


def test_a_thread_goes_on_across_slices_of_time(tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.analysis.planning.MOST_SIZE", 100)
    turns = [turn(number, f"resp_{number - 20}" if number >= 20 and number % 5 == 0 else None) for number in range(60)]
    result, _ = analysed(turns, tmp_path)
    assert result.coverage.unreplayed_requests == 0

"""The detectors, in the order of the prompt. A new cause is one file and one line here."""

from pipeline.causes import counters, growth, history, regions, settings, side_calls, slots, spelling, tools
from pipeline.causes.fix import Detector

DETECTORS: tuple[Detector, ...] = (
    counters.find_lost_markers,
    tools.find_tool_order,
    spelling.find_key_order,
    spelling.find_white_space,
    spelling.find_role_mismatch,
    regions.find_shuffled_blocks,
    growth.find_growing_blocks,
    slots.find_slots,
    side_calls.find_side_calls,
    tools.find_tool_set,
    history.find_history_rewrites,
    regions.find_regions,
    settings.find_context_changes,
    counters.find_lifted_system_messages,
    counters.find_wide_turns,
    counters.find_fan_out,
)

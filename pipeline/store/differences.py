"""A text as its differences from a base: made for a template with a few slots, and linear in the length."""

# The new characters, and triples of (new characters to take, where to start in the base, characters to copy).
Difference = tuple[str, list[int]]

_ANCHOR_CHARS = 32
_LONGEST_STEP = 1 << 14
_SEARCHES_PER_CHAR = 8  # bounds the work on texts that turn out to be unrelated


def difference(text: str, base: str) -> Difference | None:
    """None unless at least half of the text is found in the base."""
    new: list[str] = []
    copies: list[int] = []
    allowance = len(text) // 2
    budget = _SEARCHES_PER_CHAR * len(text)
    done = base_done = 0
    while done < len(text):
        start, base_start, searched = _next_match(text, done, base, base_done)
        budget -= searched
        allowance -= start - done
        if allowance < 0 or budget < 0:
            return None
        length = _run_length(text, start, base, base_start)
        new.append(text[done:start])
        copies += (start - done, base_start, length)
        done, base_done = start + length, base_start + length
    return "".join(new), copies


def rebuild(found: Difference, base: str) -> str:
    new, copies = found
    pieces: list[str] = []
    taken = 0
    for at in range(0, len(copies), 3):
        take, start, length = copies[at : at + 3]
        pieces += (new[taken : taken + take], base[start : start + length])
        taken += take
    return "".join(pieces)


def _next_match(text: str, done: int, base: str, base_done: int) -> tuple[int, int, int]:
    """Where the two agree again, or their ends, and the characters searched. Looks ever further ahead."""
    searched = skip = 0
    while base_done + skip + _ANCHOR_CHARS <= len(base):
        at = base_done + skip
        reach = 4 * skip + 256
        found = text.find(base[at : at + _ANCHOR_CHARS], done, done + reach)
        if found >= 0:
            # The anchor may lie well inside the shared stretch.
            step = skip // 2
            while step >= _ANCHOR_CHARS:
                if found - step >= done and text.startswith(base[at - step : at], found - step):
                    found, at = found - step, at - step
                step //= 2
            return found, at, searched + found - done
        searched += min(reach, len(text) - done)
        skip = 2 * skip + _ANCHOR_CHARS
    return len(text), len(base), searched


def _run_length(text: str, start: int, base: str, base_start: int) -> int:
    """How far the two agree, to within an anchor. Whole slices are compared, which is done in C."""
    length = 0
    step = _LONGEST_STEP
    while step >= _ANCHOR_CHARS:
        piece = base[base_start + length : base_start + length + step]
        if not piece:
            break
        if text.startswith(piece, start + length):
            length += len(piece)
        else:
            step //= 8
    return length

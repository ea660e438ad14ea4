"""Names for inferred routes: easy to say, the same from night to night, and with none of the prompt's words."""

from collections import Counter
from collections.abc import Sequence

_COLOURS = (  # noqa: SIM905
    "amber ash azure beige black blue brass bronze brown cedar chalk cherry cobalt copper coral cream "
    "crimson ebony fawn flax ginger gold green grey hazel honey indigo ivory jade khaki lemon lilac "
    "lime maple mauve mint moss navy ochre olive onyx opal peach pearl pine pink plum red "
    "rose ruby rust sage sand scarlet sepia silver slate steel tan teal topaz umber violet white"
).split()
_ANIMALS = (  # noqa: SIM905
    "badger bear beaver bee bison camel carp cobra crab crane crow deer dove duck eagle eel "
    "elk falcon ferret finch fox frog gecko goat goose gull hare hawk heron horse ibis koala "
    "lark lemur lion lynx mole moose moth newt orca otter owl panda pike puma quail raven "
    "robin seal shark sheep snail stoat stork swan tiger toad trout vole whale wolf wren yak"
).split()


def names_for(fingerprints: Sequence[Sequence[int]]) -> list[str]:
    """A name for each family, from its first fingerprint. Families that would share one use their next own."""
    holders = Counter(_name(fingerprint) for own in fingerprints for fingerprint in own[:1])
    sharers = Counter(fingerprint for own in fingerprints for fingerprint in own)
    names: list[str] = []
    for own in fingerprints:
        name = _name(own[0] if own else 0)
        if holders[name] > 1:
            name = next((_name(found) for found in own if sharers[found] == 1 and _name(found) not in holders), name)
        taken = sum(earlier.partition(" ")[0] == name for earlier in names)
        names.append(f"{name} {taken + 1}" if taken else name)
    return names


def _name(fingerprint: int) -> str:
    rest, colour = divmod(fingerprint, len(_COLOURS))
    return f"{_COLOURS[colour]}-{_ANIMALS[rest % len(_ANIMALS)]}"

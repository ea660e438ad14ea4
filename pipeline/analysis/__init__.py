"""Replays the provider's cache over stored traffic and prices what each fix would save."""

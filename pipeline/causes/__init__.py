"""One file a family of causes: detect it, rewrite the traffic without it, word the fix."""

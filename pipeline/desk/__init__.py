"""The tools for the engineer who fixes a leak: check, diff, hash and explain."""

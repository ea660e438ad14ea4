"""Faulty traffic beside its fixed self, billed by a plain model of each cache that shares no code with the product."""

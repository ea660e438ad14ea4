"""One file an API: a request body into ordered blocks and settings, a usage object into token counts."""

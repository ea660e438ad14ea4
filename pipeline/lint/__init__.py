"""Static rules: what would break the cache in prompts, templates and the code that builds them."""

"""The agent and route that each request is reported under."""

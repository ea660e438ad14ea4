"""Cache rules and prices, as dated data."""

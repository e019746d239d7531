"""Where to measure next, and what the readings so far were worth."""

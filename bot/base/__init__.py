"""Small tools that know nothing of agents: time, lanes, refusals, wording and redaction."""

"""A loopback server that speaks the model APIs, so that an SDK's requests become a trial's ordinary calls."""

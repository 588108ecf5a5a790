"""Any environment, as a batch of them that the core can step."""

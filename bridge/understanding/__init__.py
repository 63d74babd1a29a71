"""Questions about a recorded scene: their records, an assistant's training and scores, and `simreal ask`."""

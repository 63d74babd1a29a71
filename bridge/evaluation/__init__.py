"""`simreal eval`: scores of models, rendered folders and recorded drives."""

"""What is read off a state, and how it errs."""

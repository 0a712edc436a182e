"""Joining an application's stream into one answer. `answer.py` chooses among the other modules."""

"""How well a grader judges under each protocol, and at what cost."""

"""Step 2: the tests of boundaries."""

"""Experience: the table of linked decisions, replay, and views through the links."""

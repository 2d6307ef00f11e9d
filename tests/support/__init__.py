"""What tests must import: environments, stores and programs. Other helpers are fixtures."""

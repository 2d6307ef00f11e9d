"""What is learned: update rules, networks, trainers and search."""

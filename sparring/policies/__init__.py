"""What is learned: algorithms, networks, losses, experience, trainers and search."""

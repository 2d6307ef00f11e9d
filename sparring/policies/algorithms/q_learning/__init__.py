"""DQN and its family, on discrete and continuous actions."""

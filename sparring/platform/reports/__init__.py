"""What shows a policy to people: pictures, videos, recordings and text."""

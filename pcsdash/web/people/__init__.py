"""The pages of users and tokens, and of signing in."""

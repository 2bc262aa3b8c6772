"""The pages of AWS accounts."""

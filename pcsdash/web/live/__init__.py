"""The pages of checklists, and the live panels of other pages."""

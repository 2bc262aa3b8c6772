"""The pages of capacity and of checklists, and the live panels of other pages."""

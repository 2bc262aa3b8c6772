"""The pages of the audit log: the timeline, and a resource's history."""

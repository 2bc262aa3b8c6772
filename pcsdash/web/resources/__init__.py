"""The pages of clusters, node groups and queues: lists, details and comparisons."""

"""Files that people keep in git: Terraform plans, CloudFormation templates and baselines.

`terraform` and `cloudformation` read a file into `declared` resources, and `review` gives those the review of
a preview. Nothing here uses Django or the network.
"""

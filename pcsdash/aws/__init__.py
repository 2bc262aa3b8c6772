"""Access to AWS. Every call goes through `calls.call`, is listed in `permissions`, and raises `errors`."""

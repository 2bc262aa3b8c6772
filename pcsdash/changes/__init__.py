"""The one way to write: plan, approve, apply, verify.

`planning` and `replanning` make changes; `actions` moves them; `waves` decides which steps go next;
`steps` polls one step: `rereading` reads, `decision` holds every rule of a write, and `transitions` commits.

Locks are always taken in this order: change, step, location, head of the audit chain.
"""

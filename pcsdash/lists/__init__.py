"""What every list shares between its page, its CSV and its route: filters, paging and the CSV format.

Each app keeps the FilterSets of its own lists in its `filtersets.py`.
"""

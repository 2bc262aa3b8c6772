"""What is really running, beyond PCS's own documents, and the checklists for two long procedures.

Workers keep a `Survey` of each topic (`surveys`), and pages only read those (`panels`). A `checklists` stage
writes through an ordinary change, and `progress` updates it from the mirror. Nothing here calls PCS.
"""

"""What a shell command did. It is read, never run.

`syntax` parses it, and `flow` works out from its ending which parts ran, and in which folder.
`changes`, `reads`, `checks` and `git` each say what those parts did. `command` puts it together.
"""

"""One kind of fault a file: how it shows in the facts, and the changed kernel that gives its gain."""

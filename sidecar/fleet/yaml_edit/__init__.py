"""YAML and JSON text to values, and changed values back into the same text.

A manifest that `inject` has changed is read as a diff, and is applied by Kubernetes. So nothing
may change but the sidecar, in looks or in meaning. A library that loads and dumps cannot promise
that: ruamel.yaml, which keeps the most, lays out many lines afresh, and reads `0644` as 644 where
Kubernetes reads an octal number. This package edits the text instead, in three steps.

1. `tree` builds each document from the parser's events, with the place of every value in the text.
   `scalars` reads plain values as Kubernetes does, and `json_events` lets JSON take the same path.
2. The caller returns the value that the document should have. `edits` walks the tree beside that
   value, and finds the spans of text that have to change. `layout` and `render` write them.
3. `stream` applies the edits and parses the result. It refuses a document that does not then have
   exactly the wanted value, so a fault in the editor cannot reach a cluster.
"""

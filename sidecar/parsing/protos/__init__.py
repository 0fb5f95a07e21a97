"""The few messages of other projects that the sidecar knows without being told.

Each .proto file has only what a health check needs. The packages, services, methods and field
numbers are the other project's, since they go over the wire. `make generate` compiles the files
into `compiled.py`, so that neither a build nor a start needs protoc.
"""

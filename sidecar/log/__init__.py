"""The log: what it says, its two formats, and writing it without ever waiting."""

"""What users wrote against a release, or stored with it, and what that release made of it.

`v1/` is from 0.1.0 (68f0cc1), `v2/` from 0.2.0 (e9cf410), and `v3/` from 0.3.0 (c03ad20). None of
them ever changes: what has been changed on purpose since is listed in `changes.py`. To record a
release, check it out, put its inputs in a new folder, and run `record.py`.
"""

from pathlib import Path

V1 = Path(__file__).with_name("v1")
V2 = Path(__file__).with_name("v2")
V3 = Path(__file__).with_name("v3")

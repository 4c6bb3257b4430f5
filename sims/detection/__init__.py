"""The detectors. They see tenants, vectors and ancestry, and never a label."""

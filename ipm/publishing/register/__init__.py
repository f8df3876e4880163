"""The register: an append-only, hash-chained record of published results."""

"""Phase 2: references and scoring. Nothing here calls a model."""

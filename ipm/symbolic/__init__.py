"""`--model symbolic`: a baseline for ARC-format tasks, with no model and no training."""

from ipm.symbolic.provider import SymbolicProvider

__all__ = ["SymbolicProvider"]

"""What a rung costs, against a server's own bill and a stopwatch."""

from tests.models.gateway.conftest import bench  # noqa: F401

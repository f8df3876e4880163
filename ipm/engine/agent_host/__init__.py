"""Running users' agents, which may block, crash or hang, beside the engine."""

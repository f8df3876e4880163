"""How a part that is a file shows in a request, so that the record can prove its switch."""

from ipm.files import Stored

SKILL, MCP = "skill:", "mcp:"  # start the names of such parts


class Signs(Stored):
    name: str = ""  # that an agent knows a skill or a server by
    shown: tuple[str, ...] = ()  # words that only this part has: a section's own, or a skill's description
    read: tuple[str, ...] = ()  # the same from a skill's body


def is_of_server(tool: str, server: str) -> bool:
    """Agents name a server's tools SERVER_TOOL, mcp_SERVER_TOOL or mcp__SERVER__TOOL, and some write _ for -."""
    tool, server = tool.replace("-", "_"), server.replace("-", "_")
    return f"{tool}__".startswith((f"{server}_", f"mcp_{server}_", f"mcp__{server}__")) and tool != server

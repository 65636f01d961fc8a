import asyncio
import sys


async def test_two_ways_into_one_package_load_at_the_same_time():
    """Unless they take turns, the two threads deadlock inside the MCP SDK."""
    script = (
        "import asyncio; from bot.base.imports import load\n"
        "names = 'bot.runtimes.mcp.connection', 'bot.runtimes.mcp.oauth'\n"
        "async def both(): await asyncio.gather(*map(load, names))\n"
        "asyncio.run(both())"
    )
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", script, env={})
    assert await process.wait() == 0

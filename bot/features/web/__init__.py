"""Reading pages and searching the web, without reaching the network that Roost runs in."""

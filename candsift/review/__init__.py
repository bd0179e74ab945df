"""The page on which people label candidates, and its server."""

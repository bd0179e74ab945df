"""Write or serve the web page on which people label candidates."""

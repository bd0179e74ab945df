"""Supply what is known beforehand: pulsars, birdies, the Galaxy's DM and the Earth's motion."""

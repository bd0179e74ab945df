"""Simulate folded candidates: pulsars, RFI, noise and the folding program's search.

`candidates.py` runs the steps in order. `survey.py` draws a telescope's set-up. `pulsars.py` or
`interference.py` draws a source, in the form that `signal.py` defines. `folding.py` adds noise and
folds it, `search.py` searches the fold over period and DM, and `writers.py` or `fast_folding.py`
encodes it as a file.

Phases and widths are in turns, and DMs in pc/cm³. Until the cube is made, a profile is held as its
complex Fourier harmonics. The numbers given to random draws describe the simulated population. To
change one, or the order of the draws, changes every seeded candidate and any model built on them.
"""

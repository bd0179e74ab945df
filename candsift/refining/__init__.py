"""The second look: clean a fold of RFI, and search its period, period derivative and DM again.

Start with `looks`, and then read the other modules in this order:

1. `cleaning` weights the cells, and takes RFI out of them.
2. `best_fold` finds their best spin and DM, with the next two.
3. `search` tries a grid of spins and DMs.
4. `timing` improves on the best of those with a fit to the pulse's arrival times.

The last two sum the cells with `folding`. docs/second-look.md gives the formulas. A cell is one
sub-integration of one sub-band, and the cube is all the cells.

The kernels are written as plain loops, because numba compiles those fastest. `candsift.compiling`
explains `@kernel`, `@step` and `uintp`.
"""
